//! A console that is left open on a fleet.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Result;
use crate::bed::Bed;
use crate::console::Console;
use crate::fleet::{Size, names_a_group};
use crate::measures::percentile;

const LONGEST_SWEEP: Duration = Duration::from_secs(900);
const LONGEST_ENDING: Duration = Duration::from_secs(300);
/// As long as the slowest list's interval, so that it holds each kind of work.
const WINDOW: Duration = Duration::from_secs(60);
/// About as fast as a held key repeats.
const KEY_GAP: Duration = Duration::from_millis(25);
const KEYS: usize = 480;

pub struct Watch {
    pub console: Console,
    pub bed: Bed,
    size: Size,
    /// How long it took to read every group.
    pub first_sweep: Duration,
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
    pub fn open(size: Size, speed: u64) -> Result<Self> {
        let bed = Bed::start(&format!("speed = {speed}\n{}", size.scenario()))?;
        let console = Console::open(&bed, 45)?;
        let is_swept = |screen: &str| names_a_group(screen) && !header_says(screen, &[" read", "loading"]);
        let first_sweep = console.wait(LONGEST_SWEEP, is_swept)? - console.started_at;
        Ok(Self { console, bed, size, first_sweep })
    }

    pub fn load(&self) -> Result<Load> {
        let (cpu, requests, began) = (self.console.cpu_time()?, self.bed.count("requests")?, Instant::now());
        sleep(WINDOW);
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
