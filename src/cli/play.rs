//! The `play` command, which publishes a bag's messages.

use std::path::PathBuf;

use anyhow::Result;

use crate::{bag::Bag, ros};

#[derive(clap::Args)]
pub struct PlayArgs {
    bag: PathBuf,
    /// Playback speed, as a multiple of real time
    #[arg(long, default_value_t = 1.0)]
    rate: f64,
    /// Repeat playback until interrupted
    #[arg(long = "loop")]
    repeat: bool,
    /// Publish the bag's time on /clock, for nodes with use_sim_time
    #[arg(long)]
    clock: bool,
}

impl PlayArgs {
    pub fn run(self) -> Result<()> {
        let Self { bag, rate, repeat, clock } = self;
        ros::check_rate(rate)?;
        let bag = Bag::open(&bag)?;
        ros::run_interruptible(move |stop| ros::play_bag(&bag, rate, repeat, clock, stop))
    }
}
