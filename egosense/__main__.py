from egosense.cli.main import main

main()
