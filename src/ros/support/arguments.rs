//! Parses the process's ROS arguments with rcl directly. r2r panics on invalid arguments, and
//! cannot resolve topic remappings.

use std::{
    ffi::{CStr, CString, OsString, c_char},
    os::unix::ffi::OsStringExt,
    ptr,
};

use anyhow::{Result, bail};
use r2r_rcl::{self as rcl, rcl_allocator_t, rcl_arguments_t, rcl_ret_t};

unsafe extern "C" {
    // Declared in rcl/remap.h, which r2r's bindings omit.
    fn rcl_remap_topic_name(
        local_arguments: *const rcl_arguments_t,
        global_arguments: *const rcl_arguments_t,
        topic_name: *const c_char,
        node_name: *const c_char,
        node_namespace: *const c_char,
        allocator: rcl_allocator_t,
        output_name: *mut *mut c_char,
    ) -> rcl_ret_t;
}

pub struct RosArguments(pub(super) rcl_arguments_t);

impl RosArguments {
    pub fn parse() -> Result<Self> {
        Self::from_args(std::env::args_os())
    }

    /// No ROS arguments: for CLI commands, which parse their own.
    pub fn empty() -> Result<Self> {
        Self::from_args(std::env::args_os().take(1))
    }

    pub(super) fn from_args(args: impl Iterator<Item = OsString>) -> Result<Self> {
        let args = args.map(|arg| CString::new(arg.into_vec()));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = args.iter().map(|arg| arg.as_ptr()).collect();
        let (count, argv) = (pointers.len() as i32, pointers.as_ptr());
        // SAFETY: `argv` holds `count` C strings, which outlive the calls; rcl copies them.
        unsafe {
            let allocator = rcl::rcutils_get_default_allocator();
            let mut arguments = rcl::rcl_get_zero_initialized_arguments();
            check_rcl_status(rcl::rcl_parse_arguments(count, argv, allocator, &mut arguments))?;
            let arguments = Self(arguments);
            if rcl::rcl_arguments_get_count_unparsed_ros(&arguments.0) > 0 {
                bail!("unknown argument after --ros-args; set parameters with -p NAME:=VALUE");
            }
            // The program name counts as one unparsed argument.
            if rcl::rcl_arguments_get_count_unparsed(&arguments.0) > 1 {
                bail!("a node takes only ROS arguments, such as: --ros-args -p device:=cpu");
            }
            Ok(arguments)
        }
    }

    /// Expands `topic` to a fully qualified name, and applies the remapping rules.
    pub fn resolve_topic(&self, node: &r2r::Node, topic: &str) -> Result<String> {
        let namespace = node.namespace()?;
        let expanded = match topic.strip_prefix('~') {
            Some(private) => node.fully_qualified_name()? + private,
            None if topic.starts_with('/') => topic.to_owned(),
            None => format!("{}/{topic}", namespace.trim_end_matches('/')),
        };
        let [topic, name, namespace] =
            [expanded.clone(), node.name()?, namespace].map(CString::new);
        let (topic, name, namespace) = (topic?, name?, namespace?);
        let mut remapped = ptr::null_mut();
        // SAFETY: the strings outlive the call, and the default allocator is malloc.
        unsafe {
            let allocator = rcl::rcutils_get_default_allocator();
            let (topic, name, namespace) = (topic.as_ptr(), name.as_ptr(), namespace.as_ptr());
            check_rcl_status(rcl_remap_topic_name(
                ptr::null(),
                &self.0,
                topic,
                name,
                namespace,
                allocator,
                &mut remapped,
            ))?;
            if remapped.is_null() {
                return Ok(expanded);
            }
            let resolved = CStr::from_ptr(remapped).to_string_lossy().into_owned();
            libc::free(remapped.cast());
            Ok(resolved)
        }
    }
}

impl Drop for RosArguments {
    fn drop(&mut self) {
        // SAFETY: initialised in `from_args`, and finalised only here.
        unsafe { rcl::rcl_arguments_fini(&mut self.0) };
    }
}

pub(super) fn check_rcl_status(status: rcl_ret_t) -> Result<()> {
    if status == rcl::RCL_RET_OK as rcl_ret_t {
        return Ok(());
    }
    // SAFETY: the error string is returned by value, and is always NUL-terminated.
    let cause = unsafe {
        let error = rcl::rcutils_get_error_string();
        rcl::rcutils_reset_error();
        CStr::from_ptr(error.str_.as_ptr()).to_string_lossy().into_owned()
    };
    let cause = cause.split(", at ").next().unwrap_or_default().trim_end();
    match cause.split_once("'. Error: ") {
        // The caller names the file.
        Some((argument, detail)) if argument.contains("params file") => bail!("{detail}"),
        _ => bail!("invalid ROS arguments: {cause}"),
    }
}
