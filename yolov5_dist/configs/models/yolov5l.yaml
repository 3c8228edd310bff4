# The P5 layout: three detection levels, for images of about 640 pixels.
# The other sizes scale it. A layer is [from, repeats, module, arguments].
nc: 80
depth_multiple: 1.0
width_multiple: 1.0

# Width and height in pixels, a row for each level.
anchors:
  - [10, 13, 16, 30, 33, 23]
  - [30, 61, 62, 45, 59, 119]
  - [116, 90, 156, 198, 373, 326]

backbone:
  - [-1, 1, Conv, [64, 6, 2, 2]]                    # 0, stride 2
  - [-1, 1, Conv, [128, 3, 2]]                      # 1, stride 4
  - [-1, 3, C3, [128]]                              # 2
  - [-1, 1, Conv, [256, 3, 2]]                      # 3, stride 8
  - [-1, 6, C3, [256]]                              # 4
  - [-1, 1, Conv, [512, 3, 2]]                      # 5, stride 16
  - [-1, 9, C3, [512]]                              # 6
  - [-1, 1, Conv, [1024, 3, 2]]                     # 7, stride 32
  - [-1, 3, C3, [1024]]                             # 8
  - [-1, 1, SPPF, [1024, 5]]                        # 9

head:
  - [-1, 1, Conv, [512, 1, 1]]                      # 10
  - [-1, 1, nn.Upsample, [None, 2, nearest]]        # 11, stride 16
  - [[-1, 6], 1, Concat, [1]]                       # 12
  - [-1, 3, C3, [512, false]]                       # 13
  - [-1, 1, Conv, [256, 1, 1]]                      # 14
  - [-1, 1, nn.Upsample, [None, 2, nearest]]        # 15, stride 8
  - [[-1, 4], 1, Concat, [1]]                       # 16
  - [-1, 3, C3, [256, false]]                       # 17
  - [-1, 1, Conv, [256, 3, 2]]                      # 18, stride 16
  - [[-1, 14], 1, Concat, [1]]                      # 19
  - [-1, 3, C3, [512, false]]                       # 20
  - [-1, 1, Conv, [512, 3, 2]]                      # 21, stride 32
  - [[-1, 10], 1, Concat, [1]]                      # 22
  - [-1, 3, C3, [1024, false]]                      # 23
  - [[17, 20, 23], 1, Detect, [nc, anchors]]        # 24
