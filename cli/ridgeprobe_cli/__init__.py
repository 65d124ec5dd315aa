"""The command line, which joins the service, the workers and the client."""
