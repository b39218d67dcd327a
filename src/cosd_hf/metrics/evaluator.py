"""`evaluate`'s evaluator for stance pipelines."""

from typing import Any

from evaluate import TextClassificationEvaluator
from transformers import Pipeline

from .f_avg import FAvg


class StanceEvaluator(TextClassificationEvaluator):
    """The stock one fails under transformers 5, and would not pass the targets on to F_avg."""

    def prepare_pipeline(self, model_or_pipeline: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(model_or_pipeline, Pipeline):
            raise TypeError("Pass a pipeline, as made by pipeline('stance-detection', model=...).")
        self._classes = model_or_pipeline.model.config.label_set
        return model_or_pipeline

    def prepare_metric(self, metric: Any) -> Any:
        metric = FAvg() if metric is None else super().prepare_metric(metric)
        self.METRIC_KWARGS = {"classes": self._classes} if getattr(metric, "classes", ()) is None else {}
        return metric

    def prepare_data(self, data: Any, input_column: str, second_input_column: str | None, label_column: str) -> Any:
        metric_inputs, pipeline_inputs = super().prepare_data(data, input_column, second_input_column, label_column)
        if names := getattr(data.features[label_column], "names", None):  # Its ids need not be ours.
            metric_inputs["references"] = [names[label] for label in data[label_column]]
        if second_input_column is not None:
            metric_inputs["targets"] = list(data[second_input_column])
        return metric_inputs, pipeline_inputs
