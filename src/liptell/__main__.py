from liptell.cli.app import main

main()
