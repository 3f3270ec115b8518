"""A diagnosis of this host, with its counters held to known answers if that is asked for."""

from extractors.base import files
from extractors.base.arguments import refuse_unused
from extractors.base.caller import Progress, argument
from extractors.doctor import diagnosis, evidence, validation
from extractors.doctor.diagnosis import Diagnosis
from extractors.doctor.options import DoctorOptions
from extractors.model import host


def run(options: DoctorOptions, progress: Progress) -> Diagnosis:
    if not options.validates:
        given = options.changed("counters", "llc_size", "simulator")
        refuse_unused(f"without {argument('validate', True)}", **given)
    options.settle_counters()
    if options.output:
        files.check_new(options.output, options.overwrite)
    checked = validation.validate(options, progress) if options.validates else None
    result = diagnosis.diagnose(host.detect())  # afterwards, so that it knows the verdict
    result.validation = checked.findings if checked else None
    if options.output:
        text = evidence.as_json(result, checked or validation.Validation())
        files.create(options.output, text, options.overwrite)
    return result
