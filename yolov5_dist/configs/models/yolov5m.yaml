base: yolov5l
depth_multiple: 0.67
width_multiple: 0.75
