# stereo_node's parameters, at their defaults. Unknown parameters are rejected. * marks those settable at runtime.
/**/stereo_node:
  ros__parameters:
    model: default              # street (the default here), indoor, indoor-large, or a model file
    device: auto                # auto, cpu or cuda
    threads: 0                  # CPU threads; 0 uses every core
    encoder_dir: ''             # a directory with the pretrained encoder; '' downloads it once
    input_size: default         # * the network's input resolution, such as 840x252

    # Outputs
    min_confidence: 0.0         # * pixels with a lower class probability are set to 255
    max_age: 0.0                # * seconds; older frames are not published. 0 disables the limit
    horizon: 0.3                # * seconds from a frame to its forecast, up to 0.5, or latency
    regroup: ''                 # class mapping: drivable, sidewalk, nyu13, people, autoware or a file
    binary_regroup: people      # class mapping for the pixels set to 255 in semantic/binary_mask
    autoware_regroup: autoware  # class mapping for semantic/autoware_mask

    # With `cameras: [front, rear]`, the parameters below can be set per camera, such as front.rotation
    cameras: ''                 # camera names; '' means a single camera, with no topic prefix
    driver: ''                  # realsense, zed or zed4: selects its topics
    driver_namespace: ''        # the namespace of the driver's topics; '' uses its default
    use_compressed: false       # true subscribes to compressed images even if raw ones are published
    left_topic: ''              # the left image; '' uses the driver's topic, or left/image_rect_color
    left_info_topic: ''         # the left camera's CameraInfo; by default left/camera_info
    right_topic: ''             # the right image; by default right/image_rect_color
    right_info_topic: ''        # the right camera's CameraInfo; by default right/camera_info
    imu_topic: ''               # an IMU, for the direction of gravity; by default imu/data
    calibration: ''             # a ROS calibration YAML that overrides the left camera_info
    right_calibration: ''       # a ROS calibration YAML for the right camera
    ignore_mask: ''             # an image that is white where the camera sees the robot itself
    rectified: auto             # * true, false, or auto: true if the topic name contains rect or undist
    rotation: auto              # * clockwise degrees that make the image upright, or auto
    ground_frame: auto          # * a TF frame on the floor with z up, auto, or none
    use_depth: true             # false segments the left image only
    max_stereo_skew: 0.005      # * seconds; left and right stamps further apart are not paired
