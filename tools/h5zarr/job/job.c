#include "job/job.h"

#include "job/choices.h"
#include "vol/translate/properties/filter.h"

#include <H5VLzarr.h>
#include <stdlib.h>

int convert_start_connector(const char *options, convert_job *job, error_report *error)
{
    char *for_sources = text_format(error, "%s _source=on", options);
    if (!for_sources)
        return -1;
    job->connector_options = options;
    bool failed = H5Eset_auto2(H5E_DEFAULT, NULL, NULL) < 0 ||
                  (job->access_list = H5Pcreate(H5P_FILE_ACCESS)) < 0 ||
                  H5Pset_fapl_zarr(job->access_list, options) < 0 ||
                  (job->source_access_list = H5Pcreate(H5P_FILE_ACCESS)) < 0 ||
                  H5Pset_fapl_zarr(job->source_access_list, for_sources) < 0;
    free(for_sources);
    /* A native source may be read before any store is opened. */
    return failed ? error_from_hdf5(error, "cannot start the connector") : filters_register(error);
}

void layout_free(layout_choices *choices)
{
    rules_free(&choices->chunks);
    rules_free(&choices->shards);
    variables_free(&choices->variables);
    json_free(choices->other_files);
}
