//! The fix for lost large messages, which differs between ROS middleware implementations.

/// `implementation` is the rmw identifier. It is empty for a bag, which does not record one.
pub fn get_transport_advice(implementation: &str, distribution: &str) -> &'static str {
    let has_fast_dds_3 = matches!(distribution, "lyrical" | "rolling");
    match implementation.split('_').nth(1) {
        Some("fastrtps") if has_fast_dds_3 => {
            "start the driver with FASTDDS_DEFAULT_PROFILES_FILE naming config/fastdds.xml"
        }
        Some("fastrtps") => {
            "start the driver with FASTRTPS_DEFAULT_PROFILES_FILE naming config/fastdds.xml"
        }
        Some("cyclonedds") => {
            "raise net.core.rmem_max with sysctl, and Cyclone DDS's SocketReceiveBufferSize, to 10 MB or more"
        }
        Some("zenoh") => "enable Zenoh's shared memory, or make the driver's publisher reliable",
        _ => "configure the middleware for large messages (see docs/node.md)",
    }
}
