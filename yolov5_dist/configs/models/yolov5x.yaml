base: yolov5l
depth_multiple: 1.33
width_multiple: 1.25
