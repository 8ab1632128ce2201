from webclf.cli import main

main()
