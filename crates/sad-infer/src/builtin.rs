//! The `builtin` backend: tract, compiled into the binary.

use tract_onnx::prelude::*;

use super::catalog::ModelFile;
use super::error::one_line;
use super::runnable::Runnable;

/// A model specialised to one row, which is all that a link asks for at a time.
struct Tract {
    plan: Arc<TypedRunnableModel>,
    inputs: usize,
}

pub(super) fn open(file: &ModelFile) -> Result<Box<dyn Runnable>, String> {
    let inputs = file.signature.inputs;
    let plan = compile(&file.onnx, inputs).map_err(one_line)?;
    Ok(Box::new(Tract { plan, inputs }))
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
    fn run_rows(&self, rows: &[f32]) -> TractResult<Vec<f32>> {
        let mut state = self.plan.spawn()?;
        let mut answers = Vec::new();
        for row in rows.chunks_exact(self.inputs) {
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
        self.run_rows(rows).map_err(one_line)
    }
}
