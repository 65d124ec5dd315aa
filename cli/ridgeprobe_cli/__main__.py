from ridgeprobe_cli.main import main

main()
