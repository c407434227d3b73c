from railbed.cli import main

main()
