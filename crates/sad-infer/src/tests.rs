use std::fs;
use std::path::Path;

use serde::Deserialize;
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::fixtures::{Tiny, paper_folder, paper_profile, settings};
use super::*;
use sad_proto::defense::Level;
use sad_proto::defense::{ModelId, Plan, Profile, Question};

#[derive(Deserialize)]
struct Reference {
    file: String,
    input: Vec<Vec<f32>>,
    output: Vec<Vec<f32>>,
}

fn onnxruntime(backend: Backend) -> ModelSettings {
    let library =
        std::env::var_os("SAD_PT_ONNXRUNTIME").expect("scripts/test sets SAD_PT_ONNXRUNTIME");
    ModelSettings {
        backend,
        onnxruntime: Some(library.into()),
        models: None,
    }
}

fn assert_agrees_with_pytorch(models: &Models) {
    let mut compared = 0;
    for family in ["paper", "paced"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../models")
            .join(family)
            .join("reference.json");
        let references: Vec<Reference> = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        for Reference {
            file,
            input,
            output,
        } in references
        {
            let model = models.find(&file).unwrap();
            let singly = input.iter().flat_map(|row| {
                models
                    .run(&Question {
                        model,
                        input: row.clone(),
                    })
                    .unwrap()
            });
            let expected = output.concat();
            assert!(!expected.is_empty());
            for answers in [
                singly.collect(),
                models.run_batch(model, &input.concat()).unwrap(),
            ] {
                assert_eq!(answers.len(), expected.len(), "{file}");
                for (ours, theirs) in answers.iter().zip(&expected) {
                    assert!(
                        (ours - theirs).abs() <= 1e-4 * theirs.abs().max(1.0),
                        "{file}: {ours} against {theirs}"
                    );
                }
            }
            compared += 1;
        }
    }
    assert_eq!(compared, models.count(), "a model has no reference");
}

#[test]
fn builtin_agrees_with_pytorch_and_serves_every_documented_profile() {
    let models = Models::load(&ModelSettings {
        backend: Backend::Builtin,
        ..Default::default()
    })
    .unwrap();
    assert_agrees_with_pytorch(&models);
    for tenths in 1..=10 {
        models.plan(paper_profile(tenths * 10)).unwrap();
    }
    for level in Level::ALL {
        models.plan(Profile::Paced(level)).unwrap();
    }
}

#[test]
#[ignore = "needs ONNX Runtime; scripts/test runs it"]
fn real_onnxruntime_agrees_with_pytorch() {
    let models = Models::load(&onnxruntime(Backend::Cpu)).unwrap();
    assert_eq!(std::env::var("ORT_DISABLE_TELEMETRY").as_deref(), Ok("1"));
    assert_agrees_with_pytorch(&models);
}

#[test]
#[ignore = "needs ONNX Runtime; scripts/test runs it"]
fn real_onnxruntime_without_cuda_is_an_error_by_name_and_cpu_by_auto() {
    let error = Models::load(&onnxruntime(Backend::Cuda)).unwrap_err();
    assert!(
        matches!(
            error,
            ModelError::Backend {
                backend: Backend::Cuda,
                ..
            }
        ),
        "{error}"
    );
    assert_eq!(
        Models::load(&onnxruntime(Backend::Auto)).unwrap().backend(),
        Backend::Cpu
    );
}

#[tokio::test]
#[ignore = "needs ONNX Runtime; scripts/test runs it"]
async fn real_onnxruntime_in_batches_gives_each_link_its_own_answer() {
    let folder = paper_folder(&Tiny::default().onnx());
    let models = Models::load(&ModelSettings {
        models: Some(folder.path().into()),
        ..onnxruntime(Backend::Cpu)
    });
    let models = models.unwrap().batched().unwrap();
    let model = models.find("tiny.onnx").unwrap();
    let mut links = JoinSet::new();
    for link in 0..2000_u16 {
        let models = models.clone();
        links.spawn(async move {
            let answer = models
                .ask(Question {
                    model,
                    input: vec![link.into(), 2.0],
                })
                .await;
            assert_eq!(
                answer,
                if link == 0 {
                    Err(InferenceError::NotFinite)
                } else {
                    Ok(vec![1.0 / f32::from(link), 0.5])
                }
            );
        });
    }
    links.join_all().await;
    assert_eq!(
        models
            .ask(Question {
                model,
                input: vec![1.0]
            })
            .await,
        Err(InferenceError::BadQuestion)
    );
}

#[test]
fn only_embedded_paper_models_wait_for_their_first_plan() {
    let models = Models::load(&ModelSettings {
        backend: Backend::Builtin,
        ..Default::default()
    })
    .unwrap();
    let at_start = models.runner.open_count();
    assert_eq!(at_start, Level::SHIPPED.len());
    let Ok(Plan::Paper(plan)) = models.plan(paper_profile(40)) else {
        panic!("no plan")
    };
    assert_eq!(models.runner.open_count(), at_start + plan.submodels.len());
    models.open_all().unwrap();
    assert_eq!(models.runner.open_count(), models.count());

    let folder = Models::load(&ModelSettings {
        backend: Backend::Builtin,
        onnxruntime: None,
        models: Some("../../models".into()),
    })
    .unwrap();
    assert_eq!(folder.runner.open_count(), folder.count());
}

fn assert_threads_get_their_own_answers(settings: &ModelSettings) {
    let models = &Models::load(settings).unwrap();
    let model = models.find("tiny.onnx").unwrap();
    std::thread::scope(|scope| {
        for thread in 0..8_u8 {
            scope.spawn(move || {
                let value = f32::from(1_u8 << thread);
                for _ in 0..20 {
                    let answers = models.run_batch(model, &[value; 200]);
                    assert_eq!(answers, Ok(vec![1.0 / value; 200]));
                }
            });
        }
    });
}

#[test]
fn builtin_gives_each_thread_its_own_answers() {
    assert_threads_get_their_own_answers(&settings(&paper_folder(&Tiny::default().onnx())));
}

#[test]
#[ignore = "needs ONNX Runtime; scripts/test runs it"]
fn real_onnxruntime_gives_each_thread_its_own_answers() {
    let folder = paper_folder(&Tiny::default().onnx());
    assert_threads_get_their_own_answers(&ModelSettings {
        models: Some(folder.path().into()),
        ..onnxruntime(Backend::Cpu)
    });
}

#[test]
fn a_failed_call_leaves_nothing_for_the_next() {
    let models = Models::load(&ModelSettings {
        backend: Backend::Builtin,
        ..Default::default()
    })
    .unwrap();
    let Ok(Plan::Paced(plan)) = models.plan(Profile::default()) else {
        panic!("no plan")
    };
    let ask = |value| models.run_batch(plan.model, &vec![value; plan.menu.inputs()]);
    let before = ask(2.0).unwrap();
    // No segment has this number.
    assert!(matches!(ask(1e6), Err(InferenceError::Failed(_))));
    assert_eq!(ask(2.0), Ok(before));
}

fn refusal(folder: &TempDir) -> ModelError {
    let error = Models::load(&settings(folder)).unwrap_err();
    assert!(!error.to_string().contains('\n'), "{error}");
    error
}

fn with_manifest_edit(from: &str, to: &str) -> TempDir {
    let folder = paper_folder(&Tiny::default().onnx());
    let path = folder.path().join("paper/manifest.toml");
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(from));
    fs::write(path, text.replace(from, to)).unwrap();
    folder
}

#[test]
fn a_folder_replaces_its_profile_and_nothing_stands_in_for_what_it_lacks() {
    let models = Models::load(&settings(&paper_folder(&Tiny::default().onnx()))).unwrap();
    let Ok(Plan::Paper(plan)) = models.plan(paper_profile(100)) else {
        panic!("no plan")
    };
    assert_eq!(
        plan.submodels
            .iter()
            .map(|submodel| submodel.segment)
            .collect::<Vec<_>>(),
        [2]
    );
    assert_eq!(
        models.plan(paper_profile(40)).unwrap_err().to_string(),
        "there is no model for profile=paper injection-rate=0.4; choose injection-rate from 1.0"
    );
}

#[test]
fn bad_questions_and_answers_are_errors() {
    let models = Models::load(&settings(&paper_folder(&Tiny::default().onnx()))).unwrap();
    let ask = |model, input: &[f32]| {
        models.run(&Question {
            model: ModelId(model),
            input: input.into(),
        })
    };
    assert_eq!(ask(0, &[1.0, -2.0]), Ok(vec![1.0, -0.5]));
    assert_eq!(ask(0, &[1.0, 0.0]), Err(InferenceError::NotFinite));
    assert_eq!(ask(0, &[1.0, f32::NAN]), Err(InferenceError::NotFinite));
    assert_eq!(ask(0, &[1.0; 4]), Err(InferenceError::BadQuestion));
    assert_eq!(ask(999, &[1.0; 2]), Err(InferenceError::BadQuestion));
}

#[test]
fn a_manifest_saved_on_windows_loads() {
    let folder = with_manifest_edit("\n", "\r\n");
    let path = folder.path().join("paper/manifest.toml");
    fs::write(
        &path,
        format!("\u{feff}{}", fs::read_to_string(&path).unwrap()),
    )
    .unwrap();
    Models::load(&settings(&folder)).unwrap();
}

#[test]
fn a_bad_manifest_is_refused_with_its_cause() {
    for (from, to, wanted) in [
        ("format = 1", "format = 2", "format is 2"),
        ("segment = 2", "segment = \"two\"", "line 4"),
        ("segment = 2", "segment = 0", "from 1 to 1000"),
        ("dummies = 2", "dummies = 3", "need 2"),
        ("rate = 1.0", "rate = 40", "line 3"),
        ("rate = 1.0", "rate = 0.1", "too short"),
        ("tiny.onnx", "../tiny.onnx", "in the manifest's folder"),
    ] {
        let error = refusal(&with_manifest_edit(from, to));
        assert!(
            matches!(&error, ModelError::Manifest { cause, .. } if cause.contains(wanted)),
            "{error}"
        );
    }
}

#[test]
fn a_model_that_does_not_fit_is_refused() {
    let tiny = Tiny::default();
    for (onnx, wanted) in [
        (
            Tiny { width: 3, ..tiny }.onnx(),
            "[batch, 3], not [batch, 2]",
        ),
        (
            Tiny {
                batch: Some(1),
                ..tiny
            }
            .onnx(),
            "[1, 2], not [batch, 2]",
        ),
        (
            Tiny {
                element_type: 11,
                ..tiny
            }
            .onnx(),
            "not float32",
        ),
        (
            Tiny {
                operator: "Atanh",
                ..tiny
            }
            .onnx(),
            "not a finite number",
        ),
        (
            b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            "not an ONNX model",
        ),
    ] {
        let error = refusal(&paper_folder(&onnx));
        assert!(
            matches!(&error, ModelError::Misfit { cause, .. } if cause.contains(wanted)),
            "{error}"
        );
    }
    let unknown = Tiny {
        operator: "NoSuchOperator",
        ..tiny
    };
    assert!(matches!(
        refusal(&paper_folder(&unknown.onnx())),
        ModelError::Backend { .. }
    ));
}

#[test]
fn an_altered_huge_or_missing_file_is_refused() {
    let folder = paper_folder(&Tiny::default().onnx());
    let path = folder.path().join("paper/tiny.onnx");
    fs::write(
        &path,
        Tiny {
            operator: "Neg",
            ..Tiny::default()
        }
        .onnx(),
    )
    .unwrap();
    assert!(matches!(refusal(&folder), ModelError::Checksum { .. }));
    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert!(matches!(refusal(&folder), ModelError::TooLarge { .. }));
    fs::remove_file(&path).unwrap();
    assert!(matches!(refusal(&folder), ModelError::Unreadable { .. }));
    fs::remove_file(path.with_file_name("manifest.toml")).unwrap();
    assert!(matches!(refusal(&folder), ModelError::Unreadable { .. }));
    fs::remove_dir(folder.path().join("paper")).unwrap();
    assert!(matches!(refusal(&folder), ModelError::EmptyFolder { .. }));
}

#[test]
fn without_the_library_auto_is_builtin_and_a_named_backend_is_an_error() {
    let folder = paper_folder(&Tiny::default().onnx());
    let load = |backend| {
        Models::load(&ModelSettings {
            backend,
            onnxruntime: Some(folder.path().join("absent.so")),
            ..settings(&folder)
        })
    };
    assert_eq!(load(Backend::Auto).unwrap().backend(), Backend::Builtin);
    for named in [Backend::Cpu, Backend::Cuda] {
        assert!(
            matches!(load(named), Err(ModelError::Backend { backend, .. }) if backend == named)
        );
    }
}

/// The shipped `paced` folder, after an edit of the part of its manifest for `standard`.
fn shipped_with_edit(from: &str, to: &str) -> TempDir {
    let (root, shipped) = (TempDir::new().unwrap(), Path::new("../../models/paced"));
    let folder = root.path().join("paced");
    fs::create_dir(&folder).unwrap();
    for entry in fs::read_dir(shipped).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.join(entry.file_name())).unwrap();
    }
    let text = fs::read_to_string(folder.join("manifest.toml")).unwrap();
    let (before, rest) = text.split_at(text.find("level = \"standard\"").unwrap());
    assert!(rest.contains(from));
    fs::write(
        folder.join("manifest.toml"),
        [before, &rest.replacen(from, to, 1)].concat(),
    )
    .unwrap();
    root
}

#[test]
fn a_folder_serves_a_shipped_level_only_with_that_levels_menu() {
    let load = |from, to| Models::load(&settings(&shipped_with_edit(from, to))).unwrap();
    let levels = |models: &Models| models.menus().map(|menu| menu.0).collect::<Vec<_>>();
    let same = load("\n", "\n# The same menu\n");
    assert_eq!(levels(&same), Level::SHIPPED);
    assert_eq!(same.custom_menus_notice(), None);

    let other = load("at_least = {", "at_least = { place = 1,");
    assert_eq!(levels(&other), [Level::Light, Level::Custom, Level::Strong]);
    assert!(other.plan(Profile::default()).is_err());
    let notice = other.custom_menus_notice().unwrap();
    assert!(
        notice.contains("with level=custom on") && notice.contains("with level=standard are"),
        "{notice}"
    );
}

#[test]
fn a_bad_menu_is_refused_with_its_cause() {
    for (from, to, wanted) in [
        (
            "choices = [",
            "choices = [\"nowhere\", ",
            "no segment is called \"nowhere\"",
        ),
        ("at_least = {", "at_least = { luck = 1,", "luck"),
        (
            "[model.menu]",
            "[model.other]",
            "needs either a menu or a policy",
        ),
        (
            "level = \"standard\"",
            "level = \"custom-light\"",
            "listed twice",
        ),
    ] {
        let error = refusal(&shipped_with_edit(from, to));
        assert!(
            matches!(&error, ModelError::Manifest { cause, .. } if cause.contains(wanted)),
            "{error}"
        );
    }
}
