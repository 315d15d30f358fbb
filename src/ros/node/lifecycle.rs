//! Node lifecycle: configure, load the model, receive and segment frames, and stop on a signal.

use std::{
    pin::{Pin, pin},
    sync::Arc,
};

use anyhow::Result;
use futures::{FutureExt, StreamExt, future::maybe_done};
use r2r::{QosProfile, std_srvs::srv::SetBool};
use tokio::{sync::oneshot, task::spawn_blocking};

use super::{
    diagnostics::DiagnosticsPublisher, frame_queue::LatestFrameQueue, input_manager::InputManager,
    publishers::CameraPublishers, worker::InferenceWorker,
};
use crate::{
    ros::support::{
        clock::RosClock,
        parameters::{self, SharedConfig, StartedNode},
        process::{block_on, wait_for_signal},
    },
    sensor::CameraRig,
};

/// Runs a segmentation node until it is interrupted.
pub fn run_node(rig: CameraRig) -> Result<()> {
    block_on(run_node_tasks(rig))
}

async fn run_node_tasks(rig: CameraRig) -> Result<()> {
    let mut interrupted = pin!(wait_for_signal()?);
    let StartedNode { mut node, arguments, use_sim_time, overrides } =
        parameters::start_node(rig.node_name())?;
    let clock = RosClock::new(&mut node, use_sim_time)?;
    let (shared_config, parameter_service) = parameters::load_config(&mut node, rig, overrides)?;
    tokio::spawn(parameter_service);

    let config = shared_config.get();
    let queue = Arc::new(LatestFrameQueue::new(config.cameras.len()));
    let advertise = |camera| CameraPublishers::advertise(&mut node, camera);
    let publishers = config.cameras.iter().map(advertise).collect::<Result<_>>()?;
    let worker =
        InferenceWorker { rig, config: shared_config.clone(), queue: queue.clone(), publishers };
    let (ready_sender, ready_receiver) = oneshot::channel();
    let mut worker =
        spawn_blocking(|| worker.run(|device| ready_sender.send(device).unwrap_or_default()));
    let device = tokio::select! {
        () = &mut interrupted => return Ok(()),
        result = &mut worker => return result?,
        Ok(device) = ready_receiver => device,
    };

    // Subscribe after warm-up, so that a player that waits for subscribers loses no frames.
    let inputs = InputManager::new(&mut node, &arguments, rig, &config, queue.clone(), &clock)?;
    let diagnostics = DiagnosticsPublisher::new(&mut node, &config, clock, device)?;
    let inputs = spawn_blocking({
        let queue = queue.clone();
        move || (spin_until_closed(&mut node, inputs, diagnostics, &shared_config, &queue), node)
    });

    // The first task to end stops the others. The node outlives the worker's last publication.
    let (mut worker, mut inputs) = (maybe_done(worker), maybe_done(inputs));
    tokio::select! {
        () = interrupted => {}
        () = &mut worker => {}
        () = &mut inputs => {}
    }
    queue.close();
    tokio::join!(&mut worker, &mut inputs);
    let (spin_result, _node) = Pin::new(&mut inputs).take_output().expect("joined")?;
    Pin::new(&mut worker).take_output().expect("joined")?.and(spin_result)?;
    for (index, camera) in config.cameras.iter().enumerate() {
        let counters = queue.with_monitor(index, |monitor| monitor.counters);
        log::info!("{}: {counters}", format!("stopped {}", camera.name).trim_end());
    }
    Ok(())
}

/// Receives messages, publishes diagnostics and serves `~/pause`, until the queue is closed.
fn spin_until_closed(
    node: &mut r2r::Node,
    mut inputs: InputManager,
    mut diagnostics: DiagnosticsPublisher,
    shared_config: &SharedConfig,
    queue: &LatestFrameQueue,
) -> Result<()> {
    let mut requests =
        node.create_service::<SetBool::Service>("~/pause", QosProfile::services_default())?;
    let mut config = shared_config.get();
    while !queue.is_closed() {
        let latest = shared_config.get();
        if !Arc::ptr_eq(&latest, &config) {
            inputs.apply_config(&latest);
            config = latest;
        }
        inputs.spin_once(node)?.map(|reports| diagnostics.update(reports)).transpose()?;
        while let Some(Some(request)) = requests.next().now_or_never() {
            queue.set_paused(request.message.data);
            let message = if request.message.data { "paused" } else { "labelling" }.into();
            // The client may have disconnected, which is not an error.
            let _ = request.respond(SetBool::Response { success: true, message });
        }
    }
    inputs.flush();
    Ok(())
}
