//! Checks an ONNX file's input and output before any backend sees it, so that all refuse alike.

use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::tensor_shape_proto::dimension;
use tract_onnx::pb::{ValueInfoProto, type_proto};
use tract_onnx::prelude::Framework;

/// How many numbers a model takes and gives for each row of a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signature {
    pub inputs: usize,
    pub outputs: usize,
}

impl Signature {
    /// Says in what the ONNX file differs from this signature, if it does.
    pub fn check(self, mut onnx: &[u8]) -> Result<(), String> {
        let model = tract_onnx::Onnx::default().proto_model_for_read(&mut onnx);
        let graph = model
            .ok()
            .and_then(|model| model.graph)
            .ok_or("it is not an ONNX model")?;
        // The checksum covers this file alone.
        if graph
            .initializer
            .iter()
            .any(|weights| !weights.external_data.is_empty())
        {
            return Err("it keeps its weights in another file".into());
        }
        check_port("input", &graph.input, self.inputs)?;
        check_port("output", &graph.output, self.outputs)
    }
}

fn check_port(role: &str, ports: &[ValueInfoProto], width: usize) -> Result<(), String> {
    let [port] = ports else {
        return Err(format!("it has {} {role}s, not one", ports.len()));
    };
    let tensor = match port.r#type.as_ref().and_then(|kind| kind.value.as_ref()) {
        Some(type_proto::Value::TensorType(tensor))
            if tensor.elem_type == DataType::Float as i32 =>
        {
            tensor
        }
        _ => return Err(format!("its {role} is not float32")),
    };
    let dimensions = tensor.shape.iter().flat_map(|shape| &shape.dim);
    let found: Vec<String> = dimensions
        .map(|dimension| match dimension.value {
            Some(dimension::Value::DimValue(size)) => size.to_string(),
            _ => "batch".into(),
        })
        .collect();
    let (found, wanted) = (found.join(", "), format!("batch, {width}"));
    if found != wanted {
        return Err(format!("its {role} is [{found}], not [{wanted}]"));
    }
    Ok(())
}
