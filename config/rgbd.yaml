# rgbd_node's parameters, at their defaults. Unknown parameters are rejected. * marks those settable at runtime.
/**/rgbd_node:
  ros__parameters:
    model: default              # indoor (the default here), indoor-large, street, or a model file
    device: auto                # auto, cpu or cuda
    threads: 0                  # CPU threads; 0 uses every core
    encoder_dir: ''             # a directory with the pretrained encoder; '' downloads it once
    input_size: default         # * the network's input resolution, such as 336x252

    # Outputs
    min_confidence: 0.0         # * pixels with a lower class probability are set to 255
    max_age: 0.0                # * seconds; older frames are not published. 0 disables the limit
    horizon: 0.3                # * with a forecasting model: seconds from a frame to its forecast, or latency
    regroup: ''                 # class mapping: drivable, sidewalk, nyu13, people, autoware or a file
    binary_regroup: people      # class mapping for the pixels set to 255 in semantic/binary_mask
    autoware_regroup: autoware  # class mapping for semantic/autoware_mask

    # With `cameras: [front, rear]`, the parameters below can be set per camera, such as front.rotation
    cameras: ''                 # camera names; '' means a single camera, with no topic prefix
    driver: ''                  # realsense, zed, zed4, oak or orbbec: selects its topics
    driver_namespace: ''        # the namespace of the driver's topics; '' uses its default
    use_compressed: false       # true subscribes to compressed images even if raw ones are published
    colour_topic: ''            # the colour image; '' uses the driver's topic, or rgb/image_rect_color
    camera_info_topic: ''       # the colour camera's CameraInfo; by default rgb/camera_info
    depth_topic: ''             # the depth image; by default depth_registered/image_rect
    depth_info_topic: ''        # the depth camera's CameraInfo; by default that in the depth topic's namespace
    imu_topic: ''               # an IMU, for the direction of gravity; by default imu/data
    calibration: ''             # a ROS calibration YAML that overrides the colour camera_info
    depth_calibration: ''       # a ROS calibration YAML for an unregistered depth camera
    check_depth_range: true     # withhold depth whose range suggests wrong units
    ignore_mask: ''             # an image that is white where the camera sees the robot itself
    rectified: auto             # * true, false, or auto: true if the topic name contains rect or undist
    rotation: auto              # * clockwise degrees that make the image upright, or auto
    ground_frame: auto          # * a TF frame on the floor with z up, auto, or none
    use_depth: true             # false segments the colour image only
    max_skew: 0.05              # * seconds; colour and depth stamps further apart are not paired
    depth_scale: 0.001          # * metres per unit of 16-bit depth
    float_depth_scale: 1.0      # * metres per unit of floating-point depth
    depth_transform: auto       # * auto, registered, or [x, y, z, qx, qy, qz, qw] of the depth camera
