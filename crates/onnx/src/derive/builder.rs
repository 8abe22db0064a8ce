//! Adds operators and their weights to a graph. Each method returns the name of the value that it made.

use super::blocks::Form;
use super::source::Rows;
use super::weights::{Layout, Placed};
use crate::files::DATA_FILE;
use crate::proto::{Attribute, Graph, Model, Node, OperatorSet, Tensor, element};

/// Old enough for every runtime that has the fused operators.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;

/// The domain of ONNX Runtime's own operators, and those of them that are used here.
const MICROSOFT: &str = "com.microsoft";
const MICROSOFT_OPERATORS: [&str; 5] = [
    "FusedMatMul",
    "GatherBlockQuantized",
    "GroupQueryAttention",
    "MatMulNBits",
    "SkipSimplifiedLayerNormalization",
];

/// MatMulNBits' `accuracy_level` for int8 activations, which llama.cpp uses too.
const INT8_COMPUTE: i64 = 4;

#[derive(Default)]
pub(super) struct Builder {
    pub graph: Graph,
    pub layout: Layout,
}

impl Builder {
    pub fn finish(self) -> (Model, Layout) {
        let opsets = [("", OPSET), (MICROSOFT, 1)];
        let model = Model {
            ir_version: IR_VERSION,
            producer_name: "pocketbench".into(),
            graph: Some(Graph { name: "decoder".into(), ..self.graph }),
            opset_import: opsets
                .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
                .into(),
        };
        (model, self.layout)
    }

    pub fn node(
        &mut self,
        operator: &str,
        inputs: &[&str],
        outputs: &[&str],
        attributes: &[Attribute],
    ) {
        self.graph.node.push(Node {
            name: format!("{}/{operator}", outputs.first().unwrap_or(&"")),
            op_type: operator.into(),
            domain: if MICROSOFT_OPERATORS.contains(&operator) { MICROSOFT } else { "" }.into(),
            input: inputs.iter().map(|&name| name.into()).collect(),
            output: outputs.iter().map(|&name| name.into()).collect(),
            attribute: attributes.into(),
        });
    }

    /// A node with one output, called `name`.
    pub fn op(
        &mut self,
        name: &str,
        operator: &str,
        inputs: &[&str],
        attributes: &[Attribute],
    ) -> String {
        self.node(operator, inputs, &[name], attributes);
        name.into()
    }

    pub fn constant(&mut self, tensor: Tensor) -> String {
        let name = tensor.name.clone();
        self.graph.initializer.push(tensor);
        name
    }

    pub fn integers(&mut self, name: &str, dims: &[i64], values: &[i64]) -> String {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(Tensor::inline(name, element::I64, dims, bytes))
    }

    /// `first`, then `rest`, as one vector.
    pub fn vector(&mut self, name: &str, first: &Rows, rest: &[Rows]) -> String {
        let Placed { rows, values, .. } = self.layout.place(first, rest);
        self.constant(Tensor::external(name, element::F32, &[rows.into()], DATA_FILE, values))
    }

    pub fn matmul(&mut self, name: &str, input: &str, matrix: &Placed) -> String {
        let Form::Blocks { bits, size } = matrix.form else {
            // This is MatMul's own kernel, told that the rows are outputs, as they are in a GGUF.
            let weight = self.floats(name, matrix);
            return self.op(name, "FusedMatMul", &[input, &weight], &[Attribute::int("transB", 1)]);
        };
        let dims = [matrix.rows, matrix.row_length / size, size * bits / 8].map(i64::from);
        let [weight, scales] = self.blocks(name, matrix, &dims, size);
        let attributes = [
            Attribute::int("K", matrix.row_length),
            Attribute::int("N", matrix.rows),
            Attribute::int("bits", bits),
            Attribute::int("block_size", size),
            Attribute::int("accuracy_level", INT8_COMPUTE),
        ];
        self.op(name, "MatMulNBits", &[input, &weight, &scales], &attributes)
    }

    /// Looks up rows. A tied matrix gets a second initializer over the same bytes: the runtime then
    /// unmaps the one that it repacks for multiplying, and of this one reads only the rows in use.
    pub fn gather(&mut self, name: &str, ids: &str, matrix: &Placed) -> String {
        let Form::Blocks { bits, size } = matrix.form else {
            let weight = self.floats(name, matrix);
            return self.op(name, "Gather", &[&weight, ids], &[]);
        };
        let dims = [matrix.rows, matrix.row_length * bits / 8].map(i64::from);
        let [weight, scales] = self.blocks(name, matrix, &dims, size);
        let attributes = [
            Attribute::int("bits", bits),
            Attribute::int("block_size", size),
            Attribute::int("gather_axis", 0),
            Attribute::int("quantize_axis", 1),
        ];
        self.op(name, "GatherBlockQuantized", &[&weight, ids, &scales], &attributes)
    }

    fn floats(&mut self, name: &str, matrix: &Placed) -> String {
        let (name, dims) = (format!("{name}.weight"), [matrix.rows, matrix.row_length]);
        let values = matrix.values.clone();
        self.constant(Tensor::external(
            &name,
            element::F32,
            &dims.map(i64::from),
            DATA_FILE,
            values,
        ))
    }

    fn blocks(&mut self, name: &str, matrix: &Placed, dims: &[i64], size: u32) -> [String; 2] {
        let scale_dims = [matrix.rows, matrix.row_length / size].map(i64::from);
        [
            ("weight", element::U8, dims, &matrix.values),
            ("scales", element::F32, scale_dims.as_slice(), &matrix.scales),
        ]
        .map(|(part, element, dims, range)| {
            let name = format!("{name}.{part}");
            self.constant(Tensor::external(&name, element, dims, DATA_FILE, range.clone()))
        })
    }
}
