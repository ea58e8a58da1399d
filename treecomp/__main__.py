from treecomp.cli.main import main

main()
