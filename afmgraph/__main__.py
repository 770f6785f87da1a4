from afmgraph.cli import main

main()
