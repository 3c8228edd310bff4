base: yolov5l6
depth_multiple: 1.33
width_multiple: 1.25
