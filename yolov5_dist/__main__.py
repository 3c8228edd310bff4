from yolov5_dist.cli.main import main

main()
