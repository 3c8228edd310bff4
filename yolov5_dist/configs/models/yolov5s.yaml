base: yolov5l
depth_multiple: 0.33
width_multiple: 0.5
