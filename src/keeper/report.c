#include "keeper/report.h"

const struct error *keeper_problem(const struct keeper_report *report) {
    return report->problem.kind ? &report->problem : &report->job_fault;
}

void report_job_faults(struct keeper_report *report, const struct verdict *verdicts, size_t count,
                       const char *read_fault) {
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        if (verdict->offer && verdict->offer->terms.lacks_funds && !report->unfunded)
            report->unfunded = verdict;
        if (verdict->state != JOB_FAILING) continue;
        /* A view that ran too long would do so again. */
        report->is_worth_repeating |=
            verdict->is_unanswered && !reader_find(report->round.reader, RPC_TIMED_OUT);
        if (report->failing_jobs++ == 0)
            error_set(&report->job_fault, ERROR_FAULT, "%s: %s", verdict->job, verdict->reason);
    }
    if (read_fault && !report->failing_jobs)
        error_set(&report->job_fault, ERROR_FAULT, "%s", read_fault);
}
