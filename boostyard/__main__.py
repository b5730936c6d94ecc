from boostyard.cli import main

main()
