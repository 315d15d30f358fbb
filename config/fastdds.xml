<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS settings for images. The stock shared-memory segment (512 KiB) is smaller than one frame,
  so best-effort frames are lost and reliable ones are late. The segment is the sender's: start the
  camera's driver with FASTRTPS_DEFAULT_PROFILES_FILE naming this file too (with Fast DDS 3, as in
  Lyrical and Rolling, FASTDDS_DEFAULT_PROFILES_FILE).

  UDP is left to the built-in transports. A UDP transport declared here would stay open on every
  interface in spite of ROS_LOCALHOST_ONLY=1.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>

  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
      <!-- Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendSocketBufferSize>8388608</sendSocketBufferSize>
      <listenSocketBufferSize>8388608</listenSocketBufferSize>
    </rtps>
  </participant>
</profiles>
