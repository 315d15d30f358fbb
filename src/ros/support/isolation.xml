<?xml version="1.0" encoding="UTF-8"?>
<!-- The Fast DDS profile of isolation.rs: no multicast, and discovery only on private loopback ports. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>4</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
    <!-- 28 MiB: the player's and the node's segments fit in Docker's default /dev/shm of 64 MiB. -->
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>29360128</segment_size>
    </transport_descriptor>
  </transport_descriptors>

  <participant profile_name="isolated" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>loopback</transport_id>
        <transport_id>shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <port>
        <portBase>PORT_BASE</portBase>
        <domainIDGain>0</domainIDGain>
      </port>
      <builtin>
        <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
