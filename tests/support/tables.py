from ridgeprobe_cli.tables.bounds import read_inputs_table


def read_bounds(*arguments, **options):
    return read_inputs_table(*arguments, **options).domain
