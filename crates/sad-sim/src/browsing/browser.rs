//! Which of a script's exchanges are due, as earlier ones end. Times are nanoseconds.

use std::time::Duration;

use super::script::{Script, Start};

/// How far a script has come.
pub struct Browser {
    /// For each exchange, those that wait for it.
    children: Vec<Vec<usize>>,
    /// For each exchange, whether it waits for a parent.
    blocked: Vec<bool>,
    tasks: Vec<Task>,
    unfinished: usize,
}

#[derive(Clone, Default)]
struct Task {
    exchanges: Vec<usize>,
    began: Option<u64>,
    /// Its exchanges that count and have not ended.
    outstanding: usize,
    ended: u64,
}

/// Takes the time at which an exchange is due, and its number.
pub trait Due: FnMut(u64, usize) {}
impl<F: FnMut(u64, usize)> Due for F {}

impl Browser {
    /// Begins the tasks that wait for no other.
    pub fn new(script: &Script, mut due: impl Due) -> Self {
        let mut browser = Self {
            children: vec![Vec::new(); script.exchanges.len()],
            blocked: Vec::new(),
            tasks: vec![Task::default(); script.tasks.len()],
            unfinished: script.exchanges.len(),
        };
        for (number, exchange) in script.exchanges.iter().enumerate() {
            let task = &mut browser.tasks[exchange.task];
            task.exchanges.push(number);
            task.outstanding += usize::from(exchange.counts);
            browser.blocked.push(exchange.parent.is_some());
            if let Some(parent) = exchange.parent {
                browser.children[parent].push(number);
            }
        }
        for (task, start) in script.tasks.iter().enumerate() {
            if let Start::At(time) = start {
                browser.begin(script, task, time.as_nanos() as u64, &mut due);
            }
        }
        browser
    }

    /// The response of this exchange has arrived.
    pub fn end(&mut self, script: &Script, number: usize, now: u64, mut due: impl Due) {
        self.unfinished -= 1;
        for &child in &self.children[number] {
            self.blocked[child] = false;
            let exchange = &script.exchanges[child];
            if let Some(began) = self.tasks[exchange.task].began {
                due(now.max(began) + exchange.think.as_nanos() as u64, child);
            }
        }
        let exchange = &script.exchanges[number];
        if !exchange.counts {
            return;
        }
        let task = &mut self.tasks[exchange.task];
        (task.outstanding, task.ended) = (task.outstanding - 1, now);
        let next = exchange.task + 1;
        if let (0, Some(Start::After(pause))) = (task.outstanding, script.tasks.get(next)) {
            self.begin(script, next, now + pause.as_nanos() as u64, &mut due);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// From each task's start to its end.
    pub fn waits(&self) -> Vec<Duration> {
        let wait = |task: &Task| task.ended.saturating_sub(task.began.unwrap_or(0));
        self.tasks
            .iter()
            .map(wait)
            .map(Duration::from_nanos)
            .collect()
    }

    fn begin(&mut self, script: &Script, task: usize, time: u64, due: &mut impl Due) {
        self.tasks[task].began = Some(time);
        for &number in &self.tasks[task].exchanges {
            if !self.blocked[number] {
                due(
                    time + script.exchanges[number].think.as_nanos() as u64,
                    number,
                );
            }
        }
    }
}
