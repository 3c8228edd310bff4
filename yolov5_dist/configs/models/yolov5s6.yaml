base: yolov5l6
depth_multiple: 0.33
width_multiple: 0.5
