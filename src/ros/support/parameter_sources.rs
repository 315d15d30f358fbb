//! Reads parameter files and `-p` rules with rcl's parser, one at a time. rcl itself merges them,
//! which loses their order and origin, and r2r matches only some forms of node key.

use std::{
    ffi::{CStr, OsString, c_char},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr, slice,
};

use anyhow::{Context, Result};
use r2r_rcl::{self as rcl, rcl_variant_t};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::arguments::{RosArguments, check_rcl_status};
use crate::{
    config::{ParameterMap, ParameterSource},
    util::{files, yaml},
};

const FILE_FLAG: &str = "--params-file";
const RULE_FLAG: &str = "--param";

/// Reads the sources on the command line. Call it before rcl parses that, as rcl has no limits.
pub fn read_parameter_sources() -> Result<Vec<ParameterSource>> {
    let (mut args, mut sources) = (std::env::args_os().skip(1), Vec::new());
    while let Some(flag) = args.next() {
        let source = match flag.to_str() {
            Some(FILE_FLAG) => args.next().map(|path| read_parameter_file(path.into())),
            Some(RULE_FLAG | "-p") => args.next().map(parse_rule),
            _ => None,
        };
        sources.extend(source.transpose()?);
    }
    Ok(sources)
}

pub fn read_parameter_file(path: PathBuf) -> Result<ParameterSource> {
    let name = path.display().to_string();
    let sections = yaml::check_limits(&files::read(&path)?).and_then(|()| {
        parse_sections(FILE_FLAG, path.clone().into())
            .map_err(|error| find_syntax_error(&path).unwrap_or(error))
    });
    let sections = sections.with_context(|| format!("invalid parameter file {name}"))?;
    Ok(ParameterSource { name, is_file: true, sections })
}

/// rcl reports neither the cause nor the position of a syntax error.
fn find_syntax_error(path: &Path) -> Option<anyhow::Error> {
    yaml::from_str::<IgnoredAny>(&files::read_text(path).ok()?).err()
}

fn parse_rule(rule: OsString) -> Result<ParameterSource> {
    let value = rule.as_bytes().splitn(2, |&byte| byte == b'=').nth(1);
    yaml::check_limits(value.unwrap_or_default()).context("invalid value after -p")?;
    let name = format!("-p {}", rule.display());
    Ok(ParameterSource { name, is_file: false, sections: parse_sections(RULE_FLAG, rule)? })
}

fn parse_sections(flag: &str, value: OsString) -> Result<Vec<(String, ParameterMap)>> {
    let args = ["node".into(), "--ros-args".into(), flag.into(), value];
    let arguments = RosArguments::from_args(args.into_iter())?;
    let mut pointer = ptr::null_mut();
    // SAFETY: rcl returns null or a copy, whose arrays have the stated lengths until it is freed.
    unsafe {
        check_rcl_status(rcl::rcl_arguments_get_param_overrides(&arguments.0, &mut pointer))?;
        let Some(table) = pointer.as_ref() else { return Ok(Vec::new()) };
        let keys = read_strings(table.node_names, table.num_nodes);
        let sections = as_slice(table.params, table.num_nodes).iter().map(|section| {
            let names = read_strings(section.parameter_names, section.num_params);
            let values = as_slice(section.parameter_values, section.num_params);
            names.into_iter().zip(values.iter().map(|value| read_value(value))).collect()
        });
        let sections = keys.into_iter().zip(sections).collect();
        rcl::rcl_yaml_node_struct_fini(pointer);
        Ok(sections)
    }
}

/// An empty list has no type, and becomes an empty array.
///
/// # Safety
///
/// `variant` must be part of a table that rcl has filled.
unsafe fn read_value(variant: &rcl_variant_t) -> Value {
    // SAFETY: each pointer is null, or valid for its type and length.
    unsafe {
        if let Some(&value) = variant.bool_value.as_ref() {
            value.into()
        } else if let Some(&value) = variant.integer_value.as_ref() {
            value.into()
        } else if let Some(&value) = variant.double_value.as_ref() {
            if value.is_finite() { value.into() } else { value.to_string().into() }
        } else if !variant.string_value.is_null() {
            CStr::from_ptr(variant.string_value).to_string_lossy().into()
        } else if let Some(array) = variant.bool_array_value.as_ref() {
            as_slice(array.values, array.size).into()
        } else if let Some(array) = variant.integer_array_value.as_ref() {
            as_slice(array.values, array.size).into()
        } else if let Some(array) = variant.double_array_value.as_ref() {
            as_slice(array.values, array.size).into()
        } else if let Some(array) = variant.string_array_value.as_ref() {
            read_strings(array.data, array.size).into()
        } else {
            Value::Array(Vec::new())
        }
    }
}

/// # Safety
///
/// `pointer` must be null, or point to `count` pointers that are each null or a C string.
unsafe fn read_strings(pointer: *const *mut c_char, count: usize) -> Vec<String> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let read_string = |&text: &*mut c_char| {
            let text = if text.is_null() { c"" } else { CStr::from_ptr(text) };
            text.to_string_lossy().into_owned()
        };
        as_slice(pointer, count).iter().map(read_string).collect()
    }
}

/// # Safety
///
/// `pointer` must be null, or point to `count` values that outlive the result.
unsafe fn as_slice<'a, T>(pointer: *const T, count: usize) -> &'a [T] {
    // SAFETY: guaranteed by the caller.
    if pointer.is_null() { &[] } else { unsafe { slice::from_raw_parts(pointer, count) } }
}
