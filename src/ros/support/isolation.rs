//! A private DDS network for `replay` and `demo`, so that a recording never reaches a robot.
//!
//! Every ROS domain may be a robot's, and each middleware has its own ways to reach other hosts.
//! So these commands always use Fast DDS, on loopback ports that belong to no ROS domain. Unlike a
//! network namespace, this needs no privilege, and leaves the encoder's download possible.

use std::{
    env,
    net::{Ipv4Addr, UdpSocket},
    os::unix::process::CommandExt,
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::middleware::get_middleware_name;
use crate::util::files;

const FAST_DDS: &str = "rmw_fastrtps_cpp";
const PROFILE_TEMPLATE: &str = include_str!("isolation.xml");

/// The ports of the ROS domains start at 7400.
const PRIVATE_PORTS: std::ops::Range<u16> = 6400..7400;
const PORTS_PER_NETWORK: u16 = 20;

/// Prefixes of the variables that select peers, transports, profiles or access control.
const MIDDLEWARE_VARIABLES: [&str; 10] = [
    "FASTDDS_",
    "FASTRTPS_",
    "RCL_ASSERT_RMW_",
    "RMW_",
    "ROS2_EASY_MODE",
    "ROS_DISCOVERY_",
    "ROS_LOCALHOST_ONLY",
    "ROS_SECURITY_",
    "ROS_STATIC_PEERS",
    "ROS_SUPER_CLIENT",
];

/// Moves this process and its children to a DDS network of their own. May re-execute the program.
///
/// # Safety
///
/// No other thread may access the environment during the call. Call it at the start of `main`.
pub unsafe fn isolate_dds() -> Result<()> {
    // If this variable is set, rcl has loaded that middleware before `main`.
    if env::var_os("RMW_IMPLEMENTATION").is_some() {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).env_remove("RMW_IMPLEMENTATION");
        let error = command.env_remove("RCL_ASSERT_RMW_ID_MATCHES").exec();
        return Err(error).context("cannot restart without RMW_IMPLEMENTATION");
    }
    let port_base = reserve_ports()?;
    let profile_path = write_profile(port_base)?;
    let variables = [
        ("RMW_IMPLEMENTATION", FAST_DDS),
        ("FASTDDS_DEFAULT_PROFILES_FILE", &profile_path),
        ("FASTRTPS_DEFAULT_PROFILES_FILE", &profile_path),
        ("SKIP_DEFAULT_XML_FILE", "1"),
        // Any other range would add transports and peers to the profile's.
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "SYSTEM_DEFAULT"),
        // An id above 232 has no default ports, so Fast DDS exits if it cannot load the profile.
        ("ROS_DOMAIN_ID", &port_base.to_string()),
    ];
    // SAFETY: the caller guarantees exclusive access to the environment.
    unsafe {
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if MIDDLEWARE_VARIABLES.iter().any(|prefix| text.starts_with(prefix)) {
                env::remove_var(&name);
            }
        }
        variables.into_iter().for_each(|(name, value)| env::set_var(name, value));
    }
    ensure!(
        get_middleware_name() == FAST_DDS,
        "playing a bag in isolation requires {FAST_DDS}: install ros-{}-rmw-fastrtps-cpp",
        r2r::ROS_DISTRO
    );
    Ok(())
}

/// Returns the first port of an unused range. That port is for multicast, which the profile
/// disables, so it stays bound until the process exits, as a lock on the range.
fn reserve_ports() -> Result<u16> {
    let bind_range = |base: u16| {
        let bind_port = |port| UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok();
        let lock = bind_port(base)?;
        let is_unused = (base + 1..base + PORTS_PER_NETWORK).all(|port| bind_port(port).is_some());
        is_unused.then(|| std::mem::forget(lock)).map(|()| base)
    };
    let base = PRIVATE_PORTS.step_by(PORTS_PER_NETWORK.into()).find_map(bind_range);
    base.with_context(|| {
        format!("cannot bind {PORTS_PER_NETWORK} UDP ports in {PRIVATE_PORTS:?} on 127.0.0.1")
    })
}

/// Returns the profile's path. Each run on the same ports reuses it, so files do not accumulate.
fn write_profile(port_base: u16) -> Result<String> {
    // SAFETY: always safe to call.
    let user_id = unsafe { libc::geteuid() };
    let path = env::temp_dir().join(format!("scene_labeler_dds_{user_id}_{port_base}.xml"));
    let profile = PROFILE_TEMPLATE.replace("PORT_BASE", &port_base.to_string());
    files::write_atomically(&path, profile.as_bytes())?;
    Ok(path.display().to_string())
}
