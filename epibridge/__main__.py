from epibridge.cli.main import main

main()
