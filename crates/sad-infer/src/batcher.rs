//! Gathers the questions of all connections into batches, on a thread of its own.
//!
//! It never waits for a batch to fill: whatever arrives during one call makes up the next.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{io, thread};

use tokio::sync::oneshot;

use sad_proto::defense::{ModelId, Question};
use sad_proto::inference::InferenceError;

/// The most questions answered in one call.
const MAX_BATCH: usize = 1024;
/// The most questions that may wait. A link has one at a time, so only a hung backend gets here.
const MAX_WAITING: usize = 65_536;

type Outputs = Result<Vec<f32>, InferenceError>;

struct Waiting {
    question: Question,
    reply: oneshot::Sender<Outputs>,
}

/// A handle to the thread, which ends when the last handle is dropped.
#[derive(Clone)]
pub(super) struct Batcher {
    requests: SyncSender<Waiting>,
}

impl Batcher {
    pub fn spawn(run: impl FnMut(ModelId, &[f32]) -> Outputs + Send + 'static) -> io::Result<Self> {
        let (requests, queue) = mpsc::sync_channel(MAX_WAITING);
        thread::Builder::new()
            .name("inference".into())
            .spawn(move || serve(&queue, run))?;
        Ok(Self { requests })
    }

    pub async fn ask(&self, question: Question) -> Outputs {
        let (reply, answer) = oneshot::channel();
        self.requests
            .try_send(Waiting { question, reply })
            .map_err(|_| InferenceError::Stalled)?;
        // The engine closes a link that waits too long for this.
        answer.await.unwrap_or(Err(InferenceError::Stalled))
    }
}

fn serve(queue: &Receiver<Waiting>, mut run: impl FnMut(ModelId, &[f32]) -> Outputs) {
    while let Ok(first) = queue.recv() {
        let mut waiting = vec![first];
        waiting.extend(queue.try_iter().take(MAX_BATCH - 1));
        while let Some(model) = waiting.first().map(|request| request.question.model) {
            let batch = waiting
                .extract_if(.., |request| request.question.model == model)
                .collect();
            answer(batch, model, &mut run);
        }
    }
}

fn answer(batch: Vec<Waiting>, model: ModelId, run: &mut impl FnMut(ModelId, &[f32]) -> Outputs) {
    let rows: Vec<f32> = batch
        .iter()
        .flat_map(|request| &request.question.input)
        .copied()
        .collect();
    let (count, outcome) = (batch.len(), run(model, &rows));
    for (row, request) in batch.into_iter().enumerate() {
        let answer = match &outcome {
            Ok(answers) => {
                let width = answers.len() / count;
                Ok(answers[row * width..][..width].to_vec())
            }
            // One link's bad row must not close the others.
            Err(InferenceError::NotFinite) if count > 1 => run(model, &request.question.input),
            Err(error) => Err(error.clone()),
        };
        // The link may have closed meanwhile.
        let _ = request.reply.send(answer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn question(model: usize, value: f32) -> Question {
        Question {
            model: ModelId(model),
            input: vec![value],
        }
    }

    #[test]
    fn waiting_questions_share_one_call_for_each_model() {
        let (requests, queue) = mpsc::sync_channel(MAX_WAITING);
        let mut answers = Vec::new();
        for link in 0..1030_u16 {
            let (reply, answer) = oneshot::channel();
            requests
                .send(Waiting {
                    question: question(usize::from(link % 2), link.into()),
                    reply,
                })
                .unwrap();
            answers.push((link, answer));
        }
        drop(requests);
        let mut calls = Vec::new();
        serve(&queue, |model, rows| {
            calls.push((model.0, rows.len()));
            Ok(rows.iter().flat_map(|&value| [value, -value]).collect())
        });
        assert_eq!(calls, [(0, 512), (1, 512), (0, 3), (1, 3)]);
        for (link, mut answer) in answers {
            assert_eq!(
                answer.try_recv().unwrap(),
                Ok(vec![link.into(), -f32::from(link)])
            );
        }
    }

    #[tokio::test]
    async fn a_backend_that_fails_or_dies_gives_an_error() {
        let failure = InferenceError::Failed("out of memory".into());
        let outcome = Err(failure.clone());
        let failing = Batcher::spawn(move |_, _| outcome.clone()).unwrap();
        assert_eq!(failing.ask(question(0, 1.0)).await, Err(failure));

        let dying = Batcher::spawn(|_, _| panic!("the backend crashed")).unwrap();
        assert_eq!(
            dying.ask(question(0, 1.0)).await,
            Err(InferenceError::Stalled)
        );
    }
}
