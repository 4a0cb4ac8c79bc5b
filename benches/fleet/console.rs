//! Runs the console in a pseudo-terminal, and records when each piece of its output arrives.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::Result;
use crate::simulator::{ROLLTOP, Simulator};

const COLUMNS: u16 = 160;
/// Linux reports CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);
/// Output that follows within this time is part of the same frame.
const FRAME_GAP: Duration = Duration::from_millis(2);

struct Display {
    parser: vt100::Parser,
    drawn_at: Instant,
}

pub struct Console {
    pub started_at: Instant,
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    display: Arc<(Mutex<Display>, Condvar)>,
}

impl Console {
    pub fn open(simulator: &Simulator, rows: u16) -> Result<Self> {
        let pty = native_pty_system().openpty(PtySize { rows, cols: COLUMNS, ..PtySize::default() })?;
        let mut command = CommandBuilder::new(ROLLTOP);
        command.env_clear();
        for (name, value) in simulator.environment() {
            command.env(name, value);
        }
        let parser = vt100::Parser::new(NonZeroU16::try_from(rows)?, NonZeroU16::try_from(COLUMNS)?, 0);
        let started_at = Instant::now();
        let display = Arc::new((Mutex::new(Display { parser, drawn_at: started_at }), Condvar::new()));
        let (mut output, shared) = (pty.master.try_clone_reader()?, Arc::clone(&display));
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let drawn_at = Instant::now();
                let mut display = shared.0.lock();
                display.parser.process(buffer.split_at(length).0);
                display.drawn_at = drawn_at;
                shared.1.notify_all();
            }
        });
        let child = pty.slave.spawn_command(command)?;
        Ok(Self { started_at, child, keyboard: pty.master.take_writer()?, pty: pty.master, display })
    }

    pub fn resize(&self, rows: u16) -> Result<()> {
        self.display()
            .parser
            .screen_mut()
            .set_size(NonZeroU16::try_from(rows)?, NonZeroU16::try_from(COLUMNS)?);
        Ok(self.pty.resize(PtySize { rows, cols: COLUMNS, ..PtySize::default() })?)
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.0.lock()
    }

    pub fn screen(&self) -> String {
        self.display().parser.screen().contents()
    }

    /// Waits until the screen meets `condition`, and returns when it was drawn.
    pub fn wait(&self, timeout: Duration, condition: impl Fn(&str) -> bool) -> Result<Instant> {
        let is_pending = |display: &mut Display| !condition(&display.parser.screen().contents());
        let mut display = self.display();
        if self.display.1.wait_while_for(&mut display, is_pending, timeout).timed_out() {
            return Err(
                format!("timed out waiting for the screen:\n{}", display.parser.screen().contents()).into()
            );
        }
        Ok(display.drawn_at)
    }

    pub fn send(&mut self, keys: &str) -> Result<()> {
        Ok(self.keyboard.write_all(keys.as_bytes())?)
    }

    /// Returns the time from the key press to the last byte of the next frame that differs.
    pub fn press(&mut self, key: &str) -> Result<Duration> {
        let before = self.screen();
        let pressed_at = Instant::now();
        self.send(key)?;
        self.wait(Duration::from_secs(10), |screen| screen != before)?;
        while self.display().drawn_at.elapsed() < FRAME_GAP {
            std::thread::sleep(FRAME_GAP);
        }
        Ok(self.display().drawn_at - pressed_at)
    }

    fn proc_file(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!(
            "/proc/{}/{file}",
            self.child.process_id().ok_or("the console has exited")?
        ))?)
    }

    /// User and system time together.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.proc_file("stat")?;
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(TICK * ticks.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        self.mib("VmRSS:")
    }

    pub fn peak_mib(&self) -> Result<f64> {
        self.mib("VmHWM:")
    }

    fn mib(&self, field: &str) -> Result<f64> {
        let status = self.proc_file("status")?;
        let kib = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("the console has exited")?;
        Ok(kib.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        // These only fail if the process has already exited.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
