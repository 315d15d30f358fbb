# For isaac_ros_nvblox's people reconstruction. Pass this file to the segmentation node as `config`, and
# to nvblox after its own parameters. docs/consumers.md has the two remaps that nvblox needs.
/**:
  ros__parameters:
    binary_regroup: people
    # nvblox queues 10 depth images, or 0.33 s at 30 Hz, and pairs an older mask with the wrong one.
    max_age: 0.25

/**/nvblox_node:
  ros__parameters: {mapping_type: human_with_static_tsdf, use_segmentation: true, use_lidar: false}

# Older releases of launch_ros do not match the key above with a composable node.
nvblox_node:
  ros__parameters: {mapping_type: human_with_static_tsdf, use_segmentation: true, use_lidar: false}
