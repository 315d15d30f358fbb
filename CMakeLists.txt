cmake_minimum_required(VERSION 3.16)
project(scene_labeler)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/FrameStats.msg msg/TrainingProgress.msg DEPENDENCIES std_msgs)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})
# The weights of `street` are for non-commercial use only, so they are not linked into the executables.
install(FILES models/street.safetensors DESTINATION share/${PROJECT_NAME}/models)
ament_export_dependencies(rosidl_default_runtime)
ament_package()

# r2r makes its bindings from installed messages, so cargo runs last, in the install step.
install(CODE "
  execute_process(
    COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/tools/build_executables.sh\"
            \"${CMAKE_INSTALL_PREFIX}\" \"${CMAKE_CURRENT_BINARY_DIR}/cargo\"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR \"cargo could not build scene_labeler\")
  endif()")
