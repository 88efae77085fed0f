from razzou_harness.cli.main import main

main()
