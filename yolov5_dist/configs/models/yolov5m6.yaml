base: yolov5l6
depth_multiple: 0.67
width_multiple: 0.75
