//! Where the executable gets its encoder and its device. The Hub is a server that the test starts.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::mpsc,
};

use scene_labeler::{
    backend::gpu::explain_unavailable_cuda,
    model::{EncoderSource, ModelFile},
    util::yaml,
};

use crate::{
    support::{CommandAssertions, assert_contains_all, get_repository_path, make_command},
    tiny_model::TinyModel,
};

const CACHED_PATH: &str = "cache/encoders/acme/tiny/model.safetensors";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// How the mock answers. `Status` and `Silence` consume any request, and the others a GET.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Status(&'static str),
    Silence,
    Truncated,
    Corrupt,
}

struct MockHub {
    url: String,
    /// The request line and headers of each request, in lower case.
    requests: mpsc::Receiver<String>,
}

impl MockHub {
    /// Serves `file` after applying each of `faults` in turn.
    fn start(file: &[u8], faults: &[Fault]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        let (file, mut faults) = (file.to_vec(), Vec::from(faults).into_iter().peekable());
        std::thread::spawn(move || {
            let mut silent_streams = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let is_get = head[0].starts_with("GET");
                sender.send(head.join("\n").to_lowercase()).unwrap();
                let (mut status, mut body) = ("200 OK", file.clone());
                match faults.next_if(|f| is_get || matches!(f, Fault::Status(_) | Fault::Silence)) {
                    Some(Fault::Status(line)) => status = line,
                    Some(Fault::Truncated) => body.truncate(file.len() / 2),
                    Some(Fault::Corrupt) => body[0] ^= 1,
                    Some(Fault::Silence) => {
                        silent_streams.push(stream);
                        continue;
                    }
                    None => {}
                }
                let headers = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nETag: \"blob\"\r\n\
                     X-Repo-Commit: {COMMIT}\r\nConnection: close\r\n\r\n",
                    file.len()
                );
                let body = if is_get { &body[..] } else { &[] };
                // The client may hang up after an error status.
                stream.write_all(&[headers.as_bytes(), body].concat()).ok();
            }
        });
        Self { url, requests }
    }

    fn take_downloads(&self) -> Vec<String> {
        self.requests.try_iter().filter(|request| request.starts_with("get")).collect()
    }
}

/// The tiny model, beside a bag of one frame.
fn create_workspace() -> TinyModel {
    let tiny = TinyModel::new();
    make_command(tiny.directory.path(), "synth room bag --frames 1 --size 64x48").expect_success();
    tiny
}

fn build_eval_command(tiny: &TinyModel, hub: &MockHub, options: &str) -> Command {
    let model = if options.contains("--model") { "" } else { "--model tiny.safetensors" };
    let mut command =
        make_command(tiny.directory.path(), &format!("eval bag {model} --json {options}"));
    for (name, _) in std::env::vars() {
        if name.starts_with("HF_")
            || name.starts_with("HUGGING")
            || name.to_lowercase().ends_with("_proxy")
        {
            command.env_remove(name);
        }
    }
    command.env("HF_ENDPOINT", &hub.url).env("HF_HOME", tiny.get_path("hf_home"));
    command.env("SCENE_LABELER_CACHE", tiny.get_path("cache"));
    command
}

#[test]
fn encoder_is_downloaded_once_and_verified_on_every_use() {
    let tiny = create_workspace();
    let hub = MockHub::start(&tiny.encoder_bytes, &[]);
    assert_eq!(
        build_eval_command(&tiny, &hub, "").env("HF_TOKEN", "secret").expect_json()["frames"],
        1
    );
    let [download] = &hub.take_downloads()[..] else { panic!("expected one download") };
    assert_contains_all(download, &["/acme/tiny/resolve/main/model.safetensors", "bearer secret"]);
    assert!(fs::read(tiny.get_path(CACHED_PATH)).unwrap() == tiny.encoder_bytes);

    fs::remove_dir_all(tiny.get_path("hf_home")).unwrap();
    build_eval_command(&tiny, &hub, "").expect_success();
    assert_eq!(hub.requests.try_iter().count(), 0);

    fs::write(tiny.get_path(CACHED_PATH), &tiny.encoder_bytes[..1000]).unwrap();
    assert_contains_all(
        &build_eval_command(&tiny, &hub, "").expect_failure(),
        &["delete", CACHED_PATH, "SHA-256"],
    );
}

#[test]
fn offline_mode_reads_only_the_hub_cache() {
    let tiny = create_workspace();
    let hub = MockHub::start(&tiny.encoder_bytes, &[]);
    let error = build_eval_command(&tiny, &hub, "").env("HF_HUB_OFFLINE", "1").expect_failure();
    assert_contains_all(&error, &["HF_HUB_OFFLINE", "encoder_dir"]);
    assert_eq!(hub.requests.try_iter().count(), 0);

    build_eval_command(&tiny, &hub, "").expect_success();
    assert_eq!(hub.take_downloads().len(), 1);
    fs::remove_dir_all(tiny.get_path("cache")).unwrap();
    build_eval_command(&tiny, &hub, "").env("HF_HUB_OFFLINE", "True").expect_success();
    assert_eq!(hub.requests.try_iter().count(), 0);
}

#[test]
fn transient_download_faults_are_retried() {
    use Fault::*;
    for fault in
        [Status("429 Too Many Requests"), Status("503 Unavailable"), Silence, Truncated, Corrupt]
    {
        let tiny = create_workspace();
        let hub = MockHub::start(&tiny.encoder_bytes, &[fault]);
        build_eval_command(&tiny, &hub, "").env("HF_HUB_DOWNLOAD_TIMEOUT", "2").expect_success();
        assert!(fs::read(tiny.get_path(CACHED_PATH)).unwrap() == tiny.encoder_bytes);
    }
}

#[test]
fn persistent_download_faults_are_named_and_cache_nothing() {
    use Fault::*;
    let tiny = create_workspace();
    let not_found = Status("404 Not Found");
    for (fault, cause) in [
        (Silence, "no data for 1s"),
        (Truncated, "cannot download"),
        (not_found, "not found"),
        (Corrupt, "SHA-256"),
    ] {
        let hub = MockHub::start(&tiny.encoder_bytes, &[fault; 9]);
        let error = build_eval_command(&tiny, &hub, "")
            .env("HF_HUB_DOWNLOAD_TIMEOUT", "1")
            .expect_failure();
        assert_contains_all(&error, &[cause, "encoder_dir"]);
        assert!(!tiny.get_path("cache").exists());
    }
    build_eval_command(&tiny, &MockHub::start(&tiny.encoder_bytes, &[]), "").expect_success();
}

#[test]
fn shipped_models_and_presets_request_a_pinned_revision() {
    let read_text = |path| fs::read_to_string(path).unwrap();
    let pinned: Vec<EncoderSource> =
        yaml::from_str(&read_text(get_repository_path("config/encoders.yaml"))).unwrap();
    for preset in get_repository_path("config/train").read_dir().unwrap() {
        let text = read_text(preset.unwrap().path());
        assert!(
            !text.contains("sha256:") || pinned.iter().any(|pin| text.contains(&pin.sha256)),
            "{text}"
        );
    }

    let tiny = create_workspace();
    for name in ["indoor", "indoor-large", "street"] {
        let sha256 = ModelFile::load_metadata(name).unwrap().design.encoder.unwrap().sha256;
        let revision =
            pinned.iter().find(|pin| pin.sha256 == sha256).unwrap().revision.as_ref().unwrap();
        let hub = MockHub::start(b"", &[Fault::Status("404 Not Found")]);
        build_eval_command(&tiny, &hub, &format!("--model {name}")).expect_failure();
        assert_contains_all(&hub.requests.try_recv().unwrap(), &[&format!("/resolve/{revision}/")]);
    }
}

#[test]
fn encoder_dir_is_verified_and_never_replaced_by_a_download() {
    let tiny = create_workspace();
    let hub = MockHub::start(&tiny.encoder_bytes, &[]);
    let with_directory = |path| build_eval_command(&tiny, &hub, &format!("--encoder-dir {path}"));
    with_directory("encoders").expect_success();
    with_directory("encoders/acme/tiny").expect_success();
    assert_contains_all(
        &with_directory("absent").expect_failure(),
        &["encoder_dir absent", "model.safetensors"],
    );

    fs::write(tiny.get_path("encoders/acme/tiny/model.safetensors"), &tiny.encoder_bytes[1..])
        .unwrap();
    let expected = &tiny.model.metadata.design.encoder.as_ref().unwrap().sha256;
    assert_contains_all(
        &with_directory("encoders").expect_failure(),
        &["encoders/acme/tiny", expected],
    );
    assert_eq!(hub.requests.try_iter().count(), 0);
}

#[test]
fn non_commercial_weights_are_not_in_the_executable() {
    let executable = fs::read(env!("CARGO_BIN_EXE_scene_labeler")).unwrap();
    let is_linked = |name: &str| {
        let model = fs::read(get_repository_path(format!("models/{name}.safetensors"))).unwrap();
        executable.windows(256).any(|window| window == &model[model.len() / 2..][..256])
    };
    for name in ["indoor", "indoor-large", "street"] {
        assert_eq!(
            is_linked(name),
            ModelFile::load_metadata(name).unwrap().terms.is_none(),
            "{name}"
        );
    }
}

#[test]
fn unused_gpu_message_names_the_required_driver() {
    assert_contains_all(
        &explain_unavailable_cuda(Some(13000), "535.183", None),
        &["CUDA 13", "580", "535.183"],
    );
    assert_contains_all(
        &explain_unavailable_cuda(Some(12060), "470.57", None),
        &["CUDA 12", "525", "470.57"],
    );
    assert_contains_all(&explain_unavailable_cuda(None, "580.65", None), &["built without CUDA"]);
    let hidden = explain_unavailable_cuda(Some(13000), "580.65", Some(String::new()));
    assert_contains_all(&hidden, &["CUDA_VISIBLE_DEVICES is ''"]);
}

#[test]
fn transport_advice_fits_the_middleware() {
    for (implementation, distribution, expected) in [
        ("rmw_fastrtps_cpp", "humble", "FASTRTPS_DEFAULT_PROFILES_FILE"),
        ("rmw_fastrtps_dynamic_cpp", "lyrical", "FASTDDS_DEFAULT_PROFILES_FILE"),
        ("rmw_cyclonedds_cpp", "humble", "net.core.rmem_max"),
        ("rmw_zenoh_cpp", "jazzy", "Zenoh"),
        ("", "", "docs/node.md"),
    ] {
        let advice = scene_labeler::diagnostics::get_transport_advice(implementation, distribution);
        assert_contains_all(advice, &[expected]);
        assert_eq!(advice.contains("fastdds.xml"), implementation.contains("fastrtps"));
    }
}

#[test]
fn device_cuda_without_a_gpu_is_an_error() {
    let tiny = create_workspace();
    let arguments = "eval bag --model tiny.safetensors --encoder-dir encoders --device cuda";
    assert_contains_all(
        &make_command(tiny.directory.path(), arguments)
            .env("CUDA_VISIBLE_DEVICES", "")
            .expect_failure(),
        &["CUDA is not available"],
    );
}
