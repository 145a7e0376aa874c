version: v1
lint:
  ignore: [grpc]
