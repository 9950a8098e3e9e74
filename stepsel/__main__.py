from stepsel.cli.main import run

run()
