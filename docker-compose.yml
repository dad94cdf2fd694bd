# The servers of the integration tests, on loopback, with throwaway credentials. Each service has the name, and must
# keep the settings, of a file in integration-tests/servers/catalogue. The tests pick ports through <NAME>_PORT.
name: quittance

x-probing: &probing
  interval: 1s
  timeout: 5s
  retries: 120

x-citus-node: &citus-node
  profiles: [citus]
  image: citusdata/citus:13.2.0
  command: postgres -c max_connections=300 -c citus.enable_statistics_collection=off
  environment:
    POSTGRES_HOST_AUTH_METHOD: trust
    POSTGRES_INITDB_ARGS: -E UTF8 --locale=C
  healthcheck:
    <<: *probing
    test: pg_isready -h 127.0.0.1 -U postgres

services:
  postgres:
    image: postgres:18.6-bookworm
    command: postgres -c max_connections=300
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
      POSTGRES_INITDB_ARGS: -E UTF8 --locale=C
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    healthcheck:
      <<: *probing
      # Over TCP, because the server that runs during initialisation answers on the socket.
      test: pg_isready -h 127.0.0.1 -U postgres

  # From npm, so that it is the same release as in integration-tests/package.json.
  fauxqs:
    image: node:20.20.2-alpine3.23
    init: true
    command: npx --yes fauxqs@1.9.2
    environment:
      FAUXQS_LOGGER: "false"
    ports: ["127.0.0.1:${FAUXQS_PORT:-4566}:4566"]
    healthcheck:
      <<: *probing
      test: nc -z 127.0.0.1 4566

  moto:
    image: motoserver/moto:5.1.22
    init: true
    ports: ["127.0.0.1:${MOTO_PORT:-5000}:5000"]
    healthcheck:
      <<: *probing
      test: python -c "import socket; socket.create_connection(('127.0.0.1', 5000))"

  pubsub:
    image: gcr.io/google.com/cloudsdktool/google-cloud-cli:546.0.0-emulators
    init: true
    command: gcloud beta emulators pubsub start --host-port=0.0.0.0:8085
    ports: ["127.0.0.1:${PUBSUB_PORT:-8085}:8085"]
    healthcheck:
      <<: *probing
      test: bash -c '</dev/tcp/127.0.0.1/8085'

  rabbitmq:
    image: rabbitmq:4.2.5-alpine
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: test
      RABBITMQ_DEFAULT_PASS: test
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -rabbit quorum_tick_interval 250
    configs:
      - source: rabbitmq
        target: /etc/rabbitmq/conf.d/90-tests.conf
    ports:
      - 127.0.0.1:${RABBITMQ_PORT:-5672}:5672
      - 127.0.0.1:${RABBITMQ_PORT_2:-15692}:15692
    healthcheck:
      <<: *probing
      test: nc -z 127.0.0.1 5672

  artemis:
    image: apache/activemq-artemis:2.40.0
    environment:
      ARTEMIS_USER: test
      ARTEMIS_PASSWORD: test
      EXTRA_ARGS: --no-web --no-autotune --nio --no-autocreate --java-memory 512M
      # It must not block producers on a disk that is nine tenths full, and must soon drop a silent client.
      JAVA_ARGS_APPEND: >-
        -Dbrokerconfig.maxDiskUsage=-1
        -Dbrokerconfig.acceptorConfigurations.artemis.params.amqpIdleTimeout=6000
    ports: ["127.0.0.1:${ARTEMIS_PORT:-61616}:61616"]
    healthcheck:
      <<: *probing
      test: bash -c '</dev/tcp/127.0.0.1/61616'

  activemq:
    image: apache/activemq-classic:5.19.0
    configs:
      - source: activemq
        target: /opt/apache-activemq/conf/tests.xml
    command: activemq console xbean:file:/opt/apache-activemq/conf/tests.xml
    ports: ["127.0.0.1:${ACTIVEMQ_PORT:-5673}:5672"]
    healthcheck:
      <<: *probing
      test: bash -c '</dev/tcp/127.0.0.1/5672'

  apicurio:
    image: apicurio/apicurio-registry-mem:2.3.1.Final
    environment:
      ENABLE_SENTRY: "false"
    ports: ["127.0.0.1:${APICURIO_PORT:-8080}:8080"]
    healthcheck:
      <<: *probing
      test: bash -c '</dev/tcp/127.0.0.1/8080'

  # The image's own launcher cannot make a certificate or add a SCRAM user.
  kafka:
    image: apache/kafka:4.2.1
    working_dir: /tmp
    command:
      - sh
      - -ec
      - |
        if [ ! -f keystore.p12 ]; then
          keytool -genkeypair -keyalg EC -dname CN=kafka -ext san=ip:127.0.0.1 -keystore keystore.p12 -storepass test-only
          java -cp '/opt/kafka/libs/*' kafka.tools.StorageTool format -t AAAAAAAAAAAAAAAAAAAAAQ -c /kafka.properties \
            --add-scram 'SCRAM-SHA-512=[name=test,password=test]'
        fi
        exec java -Xmx384m -Dlog4j2.level=INFO -cp '/opt/kafka/libs/*' kafka.Kafka /kafka.properties
    configs:
      - source: kafka
        target: /kafka.properties
    # Clients go to the advertised address, so each port is the same inside and outside.
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:${KAFKA_PORT:-9092}
      - 127.0.0.1:${KAFKA_PORT_2:-9094}:${KAFKA_PORT_2:-9094}
    healthcheck:
      <<: *probing
      timeout: 30s
      test: /opt/kafka/bin/kafka-topics.sh --list --bootstrap-server 127.0.0.1:${KAFKA_PORT:-9092}

  # An optional Citus cluster, which no test starts. See CONTRIBUTING.md.
  citus-0:
    <<: *citus-node
    ports: ["127.0.0.1:5440:5432"]

  citus-1:
    <<: *citus-node
    ports: ["127.0.0.1:5441:5432"]

  citus-2:
    <<: *citus-node
    ports: ["127.0.0.1:5442:5432"]

  citus-join:
    profiles: [citus]
    image: citusdata/citus:13.2.0
    depends_on:
      citus-0: { condition: service_healthy }
      citus-1: { condition: service_healthy }
      citus-2: { condition: service_healthy }
    command: >-
      psql -h citus-0 -U postgres -v ON_ERROR_STOP=1 -c "select citus_set_coordinator_host('citus-0', 5432)"
      -c "select citus_add_node('citus-1', 5432)" -c "select citus_add_node('citus-2', 5432)"

configs:
  # The tests count held messages through the image's Prometheus plugin, and learn its port from the cluster's name.
  rabbitmq:
    content: |
      heartbeat = 6
      cluster_name = metrics-${RABBITMQ_PORT_2:-15692}
      collect_statistics_interval = 250

  activemq:
    content: |
      <beans xmlns="http://www.springframework.org/schema/beans" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
          xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
            http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
        <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory="/opt/apache-activemq/data" useJmx="false">
          <plugins>
            <statisticsBrokerPlugin/>
            <simpleAuthenticationPlugin>
              <users><authenticationUser username="test" password="test" groups="users"/></users>
            </simpleAuthenticationPlugin>
          </plugins>
          <transportConnectors>
            <transportConnector uri="amqp://0.0.0.0:5672?wireFormat.idleTimeout=6000"/>
          </transportConnectors>
        </broker>
      </beans>

  kafka:
    content: |
      process.roles=broker,controller
      node.id=1
      controller.quorum.voters=1@127.0.0.1:9093
      controller.listener.names=CONTROLLER
      listeners=PLAINTEXT://:${KAFKA_PORT:-9092},SECURE://:${KAFKA_PORT_2:-9094},CONTROLLER://127.0.0.1:9093
      advertised.listeners=PLAINTEXT://127.0.0.1:${KAFKA_PORT:-9092},SECURE://127.0.0.1:${KAFKA_PORT_2:-9094}
      listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
      log.dirs=log

      ssl.keystore.type=PKCS12
      ssl.keystore.location=keystore.p12
      ssl.keystore.password=test-only
      listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
      listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_test="test";
      listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
      listener.name.secure.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
      authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
      super.users=User:ANONYMOUS

      offsets.topic.replication.factor=1
      offsets.topic.num.partitions=1
      transaction.state.log.replication.factor=1
      transaction.state.log.min.isr=1
      transaction.state.log.num.partitions=1

      group.initial.rebalance.delay.ms=0
      group.min.session.timeout.ms=1000
      group.consumer.min.heartbeat.interval.ms=500
      group.consumer.heartbeat.interval.ms=500
      broker.session.timeout.ms=4000
      broker.heartbeat.interval.ms=500
      log.cleaner.backoff.ms=250
      log.cleaner.dedupe.buffer.size=4194304
