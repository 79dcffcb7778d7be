//! The `builtin` backend: tract, compiled into the binary.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tract_onnx::prelude::*;

use super::catalog::ModelFile;
use super::error::one_line;
use super::pool::Pool;
use super::runnable::Runnable;

/// A model specialised to one row, which is all that a link asks for at a time.
struct Tract {
    plan: Arc<TypedRunnableModel>,
    states: Pool<TypedSimpleState>,
    inputs: usize,
}

pub(super) fn open(file: &ModelFile) -> Result<Box<dyn Runnable>, String> {
    let inputs = file.signature.inputs;
    let plan = compile(&file.onnx, inputs).map_err(one_line)?;
    let states = Pool::new(plan.spawn().map_err(one_line)?);
    Ok(Box::new(Tract {
        plan,
        states,
        inputs,
    }))
}

fn compile(mut onnx: &[u8], inputs: usize) -> TractResult<Arc<TypedRunnableModel>> {
    tract_onnx::onnx()
        .with_ignore_output_shapes(true)
        .with_ignore_value_info(true)
        .model_for_read(&mut onnx)?
        .with_input_fact(0, f32::fact([1, inputs]).into())?
        .into_optimized()?
        .into_runnable()
}

impl Tract {
    fn run_rows(&self, state: &mut TypedSimpleState, rows: &[f32]) -> TractResult<Vec<f32>> {
        let mut answers = Vec::new();
        for row in rows.chunks_exact(self.inputs) {
            // Recurrent operators remember their last row, which may be another link's.
            if state.op_states.iter().any(Option::is_some) {
                state.reset_state()?;
            }
            state.reset_turn()?;
            let input = Tensor::from_shape(&[1, self.inputs], row)?;
            for output in state.run(tvec![input.into()])? {
                answers.extend_from_slice(output.try_as_plain_ram()?.as_slice::<f32>()?);
            }
        }
        Ok(answers)
    }
}

impl Runnable for Tract {
    fn run(&self, rows: &[f32]) -> Result<Vec<f32>, String> {
        let call = |state: &mut _| self.run_rows(state, rows);
        // tract panics on an index that is out of range. The state is then dropped, not reused.
        let run = AssertUnwindSafe(|| self.states.with(|| self.plan.spawn(), call));
        let outcome = catch_unwind(run).map_err(|_| "an operator panicked")?;
        outcome.map_err(one_line)
    }
}
