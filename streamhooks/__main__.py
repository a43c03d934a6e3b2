from streamhooks.cli import main

main()
