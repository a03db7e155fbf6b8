apiVersion: v1
kind: Service
metadata:
  name: toolsieve-gateway
spec:
  # The Service is headless, so that a gRPC client resolves the address of every replica. With a cluster IP, the client
  # would send all its requests to one replica.
  clusterIP: None
  selector: { toolsieve: gateway }
  ports:
    - { name: otlp-grpc, port: 4317, appProtocol: grpc }
    - { name: otlp-http, port: 4318, appProtocol: http }
