from vouchgate.cli import main

main()
