from s2s_hub.cli.main import run

run()
