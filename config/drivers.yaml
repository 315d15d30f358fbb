# The topics of `driver: NAME`, which are compiled into the nodes. Each is keyed by the parameter that it sets:
#   name      the topic, relative to the driver's namespace
#   fallback  a topic that is used while `name` has no publisher
#   option    the driver's setting that enables the topic, if it is disabled by default

realsense:  # IntelRealSense/realsense-ros 4.55 and later. The node registers its depth using TF
  namespace: /camera/camera
  topics:
    colour_topic: {name: color/image_raw, fallback: color/image_rect_raw}  # the fallback is the D405's
    camera_info_topic: {name: color/camera_info}
    depth_topic: {name: depth/image_rect_raw}
    left_topic: {name: infra1/image_rect_raw, option: &infrared 'enable_infra1:=true enable_infra2:=true'}
    left_info_topic: {name: infra1/camera_info, option: *infrared}
    right_topic: {name: infra2/image_rect_raw, option: *infrared}
    right_info_topic: {name: infra2/camera_info, option: *infrared}
    imu_topic: {name: imu}  # optional; needs enable_accel, enable_gyro and unite_imu_method

zed:  # stereolabs/zed-ros2-wrapper 5.1 and later
  namespace: /zed/zed_node
  topics:
    colour_topic: {name: rgb/color/rect/image}
    camera_info_topic: {name: rgb/color/rect/camera_info}
    depth_topic: {name: depth/depth_registered}
    left_topic: {name: left/color/rect/image, option: &pair 'video.publish_left_right: true'}
    left_info_topic: {name: left/color/rect/camera_info, option: *pair}
    right_topic: {name: right/color/rect/image, option: *pair}
    right_info_topic: {name: right/color/rect/camera_info, option: *pair}
    imu_topic: {name: imu/data}

zed4:  # stereolabs/zed-ros2-wrapper before 5.1
  namespace: /zed/zed_node
  topics:
    colour_topic: {name: rgb/image_rect_color}
    camera_info_topic: {name: rgb/camera_info}
    depth_topic: {name: depth/depth_registered}
    left_topic: {name: left/image_rect_color}
    left_info_topic: {name: left/camera_info}
    right_topic: {name: right/image_rect_color}
    right_info_topic: {name: right/camera_info}
    imu_topic: {name: imu/data}

oak:  # luxonis/depthai-ros 2.10 and 3
  namespace: /oak
  topics:
    colour_topic: {name: rgb/image_rect, fallback: rgb/image_raw}  # version 3 starts no rectifier
    camera_info_topic: {name: rgb/camera_info}
    depth_topic: {name: stereo/image_raw}
    imu_topic: {name: imu/data}

orbbec:  # orbbec/OrbbecSDK_ROS2, with or without depth_registration
  namespace: /camera
  topics:
    colour_topic: {name: color/image_raw}
    camera_info_topic: {name: color/camera_info}
    depth_topic: {name: depth/image_raw}
    imu_topic: {name: gyro_accel/sample}  # optional; needs enable_sync_output_accel_gyro
