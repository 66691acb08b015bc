/* AWS's credentials. */
#ifndef STORAGE_KV_CLOUD_AWS_CREDENTIALS_H
#define STORAGE_KV_CLOUD_AWS_CREDENTIALS_H

#include "storage/kv/cloud/aws/settings.h"
#include "storage/kv/cloud/credentials.h"

/* It borrows the settings. */
credential_supply aws_supply(const aws_settings *settings);

#endif
