# Every parameter of Autoware's segmentation_pointcloud_fusion, for one camera. Autoware's launch file reads
# only the key `/**`, and sets the topics itself. autoware_fusion.launch.xml passes this file to it.
/**:
  ros__parameters:
    # Lidar points on classes set to true are deleted. `street` is most accurate on these classes.
    filter_semantic_label_target:
      UNKNOWN: false
      BUILDING: false
      WALL: false
      OBSTACLE: false
      TRAFFIC_LIGHT: false
      TRAFFIC_SIGN: false
      PERSON: false
      VEHICLE: false
      BIKE: false
      ROAD: true
      SIDEWALK: false
      ROAD_PAINT: false
      CURBSTONE: false
      CROSSWALK: false
      VEGETATION: true
      SKY: false
    filter_distance_threshold: 50.0  # metres; points beyond it are kept

    # Set this to your vehicle's image stamp minus its cloud stamp, in seconds.
    rois_timestamp_offsets: [0.0]
    matching_strategy:
      type: naive  # the nearest stamp; the camera need not be triggered by the lidar
      threshold: 0.05
      # For `type: advanced`. Autoware's launch file reads the list with either type.
      msg3d_noise_window: 0.02
      rois_timestamp_noise_window: [0.01]
    # A cloud waits this long for its mask, and is then published unfiltered. Keep it equal to max_age.
    msg3d_timeout_sec: 0.3
    # A mask waits this long for its cloud. The node has 10 slots for waiting clouds and masks, and drops
    # the oldest when they are full. A 10 Hz lidar and a 30 Hz camera use at most 9.
    rois_timeout_sec: 0.2
    publish_previous_but_late_output_msg: false
    rosbag_length: 10.0

    # semantic/camera_info has the mask's distortion, or none, so `true` is correct for rectified images too.
    point_project_to_unrectified_image: [true]
    approximate_camera_projection: [true]
    approximation_grid_cell_width: 1.0
    approximation_grid_cell_height: 1.0
    filter_scope_min_x: -100.0
    filter_scope_max_x: 100.0
    filter_scope_min_y: -100.0
    filter_scope_max_y: 100.0
    filter_scope_min_z: -100.0
    filter_scope_max_z: 100.0

    debug_mode: false
    collector_debug_mode: false
    image_buffer_size: 15
    is_publish_debug_mask: false
    publish_processing_time_detail: false
