//! Shared test helpers: data sets, the executable, seeded random numbers and assertions.

use std::{
    env,
    fmt::Display,
    path::{Path, PathBuf},
    process::Command,
};

use proptest::test_runner::{Config, RngSeed};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scene_labeler::{bag::Recording, config};
use tch::Tensor;

pub fn get_repository_path(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path in the real data. Tests that call this are `#[ignore]`d, and their names start with
/// `real_data_`: tools/test.sh runs them where the data is present.
pub fn get_data_path(name: &str) -> PathBuf {
    let root = env::var_os("SCENE_LABELER_DATA").unwrap_or("../shared/data".into());
    let path = get_repository_path(root).join(name);
    assert!(path.exists(), "{} does not exist: set SCENE_LABELER_DATA", path.display());
    path
}

/// Proptest configuration with a fixed seed and no regression files.
pub fn make_proptest_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn make_rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Uniform `f64` in [-1, 1). Avoids libtorch's global generator, which parallel tests share.
pub fn make_random_tensor(shape: &[i64], rng: &mut impl Rng) -> Tensor {
    let values = (0..shape.iter().product()).map(|_: i64| rng.random_range(-1.0..1.0));
    Tensor::from_slice(&values.collect::<Vec<f64>>()).view(shape)
}

pub fn max_abs_difference(a: &Tensor, b: &Tensor) -> f64 {
    assert_eq!(a.size(), b.size());
    (a - b).abs().max().double_value(&[])
}

#[track_caller]
pub fn assert_near(actual: impl Into<f64>, expected: impl Into<f64>, tolerance: f64) {
    let (actual, expected) = (actual.into(), expected.into());
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected} ± {tolerance}");
}

/// The error message, including its chain of causes.
#[track_caller]
pub fn get_error_message<T>(result: Result<T, impl Display>) -> String {
    format!("{:#}", result.err().expect("expected Err, got Ok"))
}

#[track_caller]
pub fn assert_contains_all(text: &str, substrings: &[&str]) {
    for substring in substrings {
        assert!(text.contains(substring), "expected substring '{substring}' in: {text}");
    }
}

pub fn open_recording(bag: &Path) -> Recording {
    Recording::open(bag, &config::Config::default().sensor).unwrap()
}

/// The sorted file names in `directory`, including hidden files.
pub fn list_directory(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A `scene_labeler` command with whitespace-separated `arguments`, to run in `directory`.
pub fn make_command(directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_scene_labeler"));
    command.current_dir(directory).args(arguments.split_whitespace()).env_remove("RUST_LOG");
    command
}

pub trait CommandAssertions {
    /// Runs the command, asserts that it succeeds, and returns stdout.
    fn expect_success(&mut self) -> String;
    /// Runs the command, asserts exit code 1 (an error, not a panic), and returns stderr.
    fn expect_failure(&mut self) -> String;

    #[track_caller]
    fn expect_json(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.expect_success()).expect("stdout must contain only JSON")
    }
}

impl CommandAssertions for Command {
    #[track_caller]
    fn expect_success(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn expect_failure(&mut self) -> String {
        let output = self.output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{self:?}: {stderr}");
        stderr
    }
}
