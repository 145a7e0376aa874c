<?xml version="1.0" encoding="UTF-8"?>
<!-- `mvn compile` writes the plugin to target/plugins/nf-slurm-status-VERSION/. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>slurmstatus</groupId>
  <artifactId>nf-slurm-status</artifactId>
  <version>0.1.0</version>

  <properties>
    <nextflow.version>24.10.5</nextflow.version>
    <output>${project.basedir}/target</output>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.nextflow</groupId>
      <artifactId>nextflow</artifactId>
      <version>${nextflow.version}</version>
      <exclusions>
        <!-- Not on Maven Central. It only adds http:// and ftp:// input files. -->
        <exclusion>
          <groupId>io.nextflow</groupId>
          <artifactId>nf-httpfs</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <directory>${output}</directory>
    <outputDirectory>${output}/plugins/${project.artifactId}-${project.version}/classes</outputDirectory>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
        <filtering>true</filtering>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>none</proc>
          <failOnWarning>true</failOnWarning>
          <compilerArgs>
            <arg>-Xlint:all,-path,-classfile</arg>
          </compilerArgs>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
