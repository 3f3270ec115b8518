from extractors.cli import main

main()
