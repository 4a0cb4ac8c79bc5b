//! A console that is left open on a fleet.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::bed::Bed;
use crate::console::Console;
use crate::fleet::{Size, names_a_group};
use crate::measures::percentile;

/// A first sweep that takes longer goes on beside the measurements, so that the benchmark's time is bounded.
pub const LONGEST_SWEEP: Duration = Duration::from_secs(160);
const LONGEST_ENDING: Duration = Duration::from_secs(120);
/// About as fast as a held key repeats.
const KEY_GAP: Duration = Duration::from_millis(25);
const KEYS: usize = 240;

pub struct Watch {
    pub console: Console,
    pub bed: Bed,
    size: Size,
    /// How long it took to read every group. `None` if that was not waited for.
    pub first_sweep: Option<Duration>,
}

pub struct Load {
    /// Percent of one core.
    pub cpu: f64,
    pub resident_mib: f64,
    pub requests_a_second: f64,
}

fn header_says(screen: &str, words: &[&str]) -> bool {
    screen.lines().take(2).any(|line| words.iter().any(|word| line.contains(word)))
}

impl Watch {
    pub fn open(size: Size) -> Result<Self> {
        Self::open_at(size, 1, LONGEST_SWEEP)
    }

    pub fn open_at(size: Size, speed: u64, patience: Duration) -> Result<Self> {
        let bed = Bed::start(&format!("speed = {speed}\n{}", size.scenario()))?;
        let console = Console::open(&bed, 45)?;
        let is_swept = |screen: &str| names_a_group(screen) && !header_says(screen, &[" read", "loading"]);
        let first_sweep = console.wait(patience, is_swept).ok().map(|at| at - console.started_at);
        Ok(Self { console, bed, size, first_sweep })
    }

    pub fn load(&self, window: Duration) -> Result<Load> {
        let (cpu, requests, began) = (self.console.cpu_time()?, self.bed.count("requests")?, Instant::now());
        sleep(window);
        let seconds = began.elapsed().as_secs_f64();
        Ok(Load {
            cpu: (self.console.cpu_time()? - cpu).as_secs_f64() / seconds * 100.0,
            resident_mib: self.console.resident_mib()?,
            requests_a_second: (self.bed.count("requests")? - requests) as f64 / seconds,
        })
    }

    /// The 99th percentile of moving down, and of typing and erasing a filter.
    pub fn keys(&mut self) -> Result<Duration> {
        let round = format!("jjjjjj/vmss-001{}\r", "\x7f".repeat(8));
        let mut times = Vec::new();
        for key in round.repeat(KEYS / round.len()).chars() {
            times.push(self.console.press(&key.to_string())?);
            sleep(KEY_GAP);
        }
        Ok(percentile(times, 99))
    }

    pub fn end_rollouts(&self) -> Result<()> {
        self.size.endings().try_for_each(|(cloud, change)| self.bed.meddle(cloud, &change))?;
        self.console.wait(LONGEST_ENDING, |screen| !header_says(screen, &["rolling", "stalled"])).map(drop)
    }

    pub fn close(self) -> Bed {
        self.bed
    }
}
